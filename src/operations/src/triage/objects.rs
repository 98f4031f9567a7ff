//! The Machines and sets of the namespaces, and which of them were asked about.

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Namespace, Node};
use kube::{Api, Client};
use machineguard_cluster::{explain, resources, status_code};
use machineguard_model::syntax::is_dns_subdomain;
use machineguard_model::text::{did_you_mean, listed, quoted};
use machineguard_model::{ClusterInfo, Kind, Object};
use serde::{Serialize, Serializer};

use crate::diagnosis::{Cause, read_until_failure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Without one: a Machine, else a set, else a Node.
    pub kind: Option<TargetKind>,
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
    /// One that has no Machine.
    Node(Box<Node>),
}

#[derive(Default)]
pub(super) struct Objects {
    all: Vec<Object>,
    /// The listings that may be incomplete.
    failures: Vec<(Kind, String, String)>,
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
    pub async fn read(
        client: &Client,
        namespaces: &[String],
        cluster: &ClusterInfo,
    ) -> Result<Self, Error> {
        let list = |kind, namespace| async move {
            let listing = resources::list_objects(client, kind, namespace, cluster);
            let (objects, failure) = read_until_failure(listing, Vec::push).await;
            (kind, namespace, objects, failure)
        };
        let wanted = Kind::MACHINE_API
            .into_iter()
            .flat_map(|kind| namespaces.iter().map(move |it| (kind, it.as_str())));
        let mut read = Self::default();
        for (kind, namespace, objects, failure) in
            join_all(wanted.map(|(kind, it)| list(kind, it))).await
        {
            read.all.extend(objects);
            match failure.map(|error| (status_code(&error), explain(&error))) {
                Some((Some(404), _)) if kind == Kind::Machine => return Err(Error::NoMachineApi),
                None | Some((Some(404), _)) => {}
                Some((_, reason)) => read.failures.push((kind, namespace.to_owned(), reason)),
            }
        }
        // A listing in a misspelt namespace succeeds.
        for namespace in namespaces {
            let is_empty = read.all.iter().all(|it| it.metadata.namespace != *namespace);
            let api = Api::<Namespace>::all(client.clone());
            if is_empty && matches!(api.get_opt(namespace).await, Ok(None)) {
                read.failures.push((
                    Kind::Machine,
                    namespace.clone(),
                    "there is no such namespace".into(),
                ));
            }
        }
        Ok(read)
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.all.iter()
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
        failures.map(cause).collect()
    }

    pub async fn find(
        &self,
        client: &Client,
        target: &Target,
        namespaces: &[String],
    ) -> Result<Found<'_>, Error> {
        let Target { kind, name } = target;
        let allows = |other| kind.is_none_or(|kind| kind == other);
        let candidates = || self.all().filter(|it| allows(TargetKind::Api(it.kind)));
        if let Some(object) = candidates().find(|it| it.name() == name) {
            return Ok(Found::Object(object));
        }
        let unreadable = |reason| Error::Unreadable { name: quoted(name), reason };
        let mut failure = (self.failures.iter())
            .find(|(kind, ..)| allows(TargetKind::Api(*kind)))
            .map(|(_, _, reason)| reason.clone());
        if allows(TargetKind::Node) {
            if let Some(machine) = self.all().find(|it| node_name(it) == Some(name)) {
                return Ok(Found::Object(machine));
            }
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
        let place = format!(" in namespace {}", listed(namespaces));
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
