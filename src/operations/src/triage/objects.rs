//! The Machines and sets of the namespaces, and which of them were asked about.

use std::collections::BTreeSet;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Namespace, Node};
use kube::{Api, Client};
use machineguard_cluster::{explain, resources, status_code};
use machineguard_model::syntax::is_dns_subdomain;
use machineguard_model::text::{did_you_mean, listed, quoted};
use machineguard_model::{Kind, Object, names};
use serde::{Serialize, Serializer};

use super::tenant_index::{self, TenantIndex};
use crate::Tenants;
use crate::diagnosis::{Cause, read_until_failure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The first that has the name counts. Without any: a Machine, else a set, else a Node.
    pub kinds: Vec<TargetKind>,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TargetKind {
    Api(Kind),
    Node,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the cluster has no Machine API: it does not know the kind Machine")]
    NoMachineApi,
    #[error("no {kind} {name}{rest}")]
    NotFound { kind: &'static str, name: String, rest: String },
    #[error("cannot look for {name}: {reason}")]
    Unreadable { name: String, reason: String },
}

pub(super) enum Found<'a> {
    Object(&'a Object),
    /// Tenants may have the same names.
    InTenants(Vec<&'a Object>),
    /// One that has no Machine.
    Node(Box<Node>),
}

#[derive(Default)]
pub(super) struct Objects {
    all: Vec<Object>,
    /// The listings that may be incomplete.
    failures: Vec<(Kind, String, String)>,
    pub has_machine_api: bool,
    pub tenants: TenantIndex,
    /// Where either was looked for.
    namespaces: Vec<String>,
}

impl TargetKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Api(kind) => kind.as_str(),
            Self::Node => "Node",
        }
    }
}

impl Serialize for TargetKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl Objects {
    pub async fn read(tenants: Tenants<'_>, namespaces: &[String]) -> Result<Self, Error> {
        let (client, cluster) = (tenants.client, &*tenants.engine.view().info());
        let list = |kind, namespace| async move {
            let listing = resources::list_objects(client, kind, namespace, cluster);
            let (objects, failure) = read_until_failure(listing, Vec::push).await;
            (kind, namespace, objects, failure)
        };
        let wanted = Kind::MACHINE_API
            .into_iter()
            .flat_map(|kind| namespaces.iter().map(move |it| (kind, it.as_str())));
        let mut read = Self { has_machine_api: !namespaces.is_empty(), ..Self::default() };
        for (kind, namespace, objects, failure) in
            join_all(wanted.map(|(kind, it)| list(kind, it))).await
        {
            read.all.extend(objects);
            match failure.map(|error| (status_code(&error), explain(&error))) {
                Some((Some(404), _)) if kind == Kind::Machine => read.has_machine_api = false,
                None | Some((Some(404), _)) => {}
                Some((_, reason)) => read.failures.push((kind, namespace.to_owned(), reason)),
            }
        }
        if read.all.is_empty() && !read.failures.is_empty() && tenants.lack_machine_api().await {
            read.has_machine_api = false;
        }
        if !read.has_machine_api {
            read.failures.clear();
            let (sets, pools) = futures::join!(
                tenants.api.version(Kind::CapiMachine),
                tenants.api.version(Kind::NodePool)
            );
            if (sets, pools) == (Ok(None), Ok(None)) {
                return Err(Error::NoMachineApi);
            }
        }
        read.tenants = TenantIndex::read(tenants).await;
        let scope = tenants.api.scope();
        let of_tenants =
            scope.families().map(|it| scope.namespaces(it).unwrap_or(vec!["*".to_owned()]));
        let others =
            BTreeSet::from_iter(of_tenants.flatten().filter(|it| !namespaces.contains(it)));
        read.namespaces = namespaces.iter().cloned().chain(others).collect();
        if !read.has_machine_api && read.namespaces.len() > 1 {
            read.namespaces.retain(|it| it != names::DEFAULT_NAMESPACE);
        }
        // A listing in a misspelt namespace succeeds.
        for namespace in read.namespaces.clone().iter().filter(|it| *it != "*") {
            let is_empty = read.all().all(|it| it.metadata.namespace != *namespace);
            let api = Api::<Namespace>::all(client.clone());
            if is_empty && matches!(api.get_opt(namespace).await, Ok(None)) {
                let hint =
                    if read.has_machine_api { "" } else { "; name one with --tenant-namespace" };
                let reason = format!("there is no such namespace{hint}");
                read.failures.push((Kind::Machine, namespace.clone(), reason));
            }
        }
        Ok(read)
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.all.iter().chain(self.tenants.all())
    }

    pub fn machines(&self) -> impl Iterator<Item = &Object> {
        self.all().filter(|object| object.kind == Kind::Machine)
    }

    pub fn has_all_machines(&self, namespace: &str) -> bool {
        !self.failures.iter().any(|(kind, of, _)| *kind == Kind::Machine && of == namespace)
    }

    pub fn not_checked(&self, wanted: impl Fn(Kind) -> bool) -> Vec<Cause> {
        let failures = self.failures.iter().filter(|(kind, ..)| wanted(*kind));
        let cause = |(kind, namespace, reason): &(Kind, String, String)| {
            Cause::not_checked(&format!("The {}s of {namespace}", kind.as_str()), reason)
        };
        let unlisted = self.tenants.unlisted.iter().filter(|it| wanted(it.kind));
        failures
            .map(cause)
            .chain(unlisted.map(|it| Cause::not_checked("Some objects", it)))
            .collect()
    }

    pub async fn find(&self, client: &Client, target: &Target) -> Result<Found<'_>, Error> {
        let (Target { kinds, name }, kind) = (target, target.kinds.first().copied());
        let allows = |other| kinds.is_empty() || kinds.contains(&other);
        let candidates = || self.all().filter(|it| allows(TargetKind::Api(it.kind)));
        if let Some(object) =
            candidates().find(|it| it.cluster_api().is_none() && it.name() == name)
        {
            return Ok(Found::Object(object));
        }
        let unreadable = |reason| Error::Unreadable { name: quoted(name), reason };
        let mut failure = (self.failures.iter())
            .find(|(kind, ..)| allows(TargetKind::Api(*kind)))
            .map(|(_, _, reason)| reason.clone());
        let mut machines = self.machines().filter(|_| allows(TargetKind::Node));
        if let Some(machine) = machines.find(|it| node_name(it) == Some(name)) {
            return Ok(Found::Object(machine));
        }
        for kind in tenant_index::KINDS {
            let named = candidates().filter(|it| it.kind == kind && it.name() == name);
            let named = Vec::from_iter(named.map(|it| self.tenants.subject(it)));
            if !named.is_empty() {
                return Ok(Found::InTenants(named));
            }
        }
        let unlisted = self.tenants.unlisted.iter().find(|it| allows(TargetKind::Api(it.kind)));
        failure = failure.or(unlisted.map(ToString::to_string));
        if allows(TargetKind::Node) {
            let api = Api::<Node>::all(client.clone());
            let node = if is_dns_subdomain(name) { api.get_opt(name).await } else { Ok(None) };
            match node {
                Ok(Some(node)) => {
                    return Ok(self
                        .unlinked(&node)
                        .map_or_else(|| Found::Node(node.into()), Found::Object));
                }
                Err(error) if kind.is_some() => failure = Some(explain(&error)),
                Ok(None) | Err(_) => {}
            }
        }
        let nodes = self.all().filter_map(node_name).filter(|_| allows(TargetKind::Node));
        let near = did_you_mean(name, candidates().map(Object::name).chain(nodes));
        let near = match self.all().find(|it| it.name() == name) {
            Some(other) => format!("; there is a {} of that name", other.kind.as_str()),
            None => near,
        };
        let place = format!(" in namespace {}", listed(&self.namespaces));
        let rest = match (kind, failure) {
            (Some(_), Some(reason)) => return Err(unreadable(reason)),
            (None, Some(reason)) => format!(" among what could be read{place} ({reason}){near}"),
            (Some(TargetKind::Node), None) => near,
            (Some(_), None) => format!("{place}{near}"),
            (None, None) => format!("{place}, and no set or Node of that name{near}"),
        };
        Err(Error::NotFound {
            kind: kind.map_or("Machine", TargetKind::as_str),
            name: quoted(name),
            rest,
        })
    }

    /// The Machine of a Node that none is linked to.
    fn unlinked(&self, node: &Node) -> Option<&Object> {
        let id = node.spec.as_ref().and_then(|spec| spec.provider_id.as_deref());
        let machines = || self.machines().filter(|it| node_name(it).is_none());
        let instance = id.and_then(|id| id.rsplit('/').next());
        (machines().find(|it| instance.is_some() && it.instance_id() == instance))
            .or_else(|| machines().find(|it| Some(it.name()) == node.metadata.name.as_deref()))
    }
}

fn node_name(machine: &Object) -> Option<&str> {
    machine.machine_api().status.node_ref.as_ref().map(|node| node.name.as_str())
}
