//! Reads a cluster's objects of Cluster API and HyperShift, and finds what that leaves unread.

use std::collections::BTreeSet;

use futures::StreamExt;
use kube::api::DynamicObject;
use kube::{Client, ResourceExt};
use machineguard_cluster::{NEVER_GATHERED, TenantApi, TenantScope, Unlisted, resources};
use machineguard_engine::Engine;
use machineguard_model::facts::Cause;
use machineguard_model::names::DEFAULT_NAMESPACE;
use machineguard_model::tenancy::OPENSHIFT_NAMESPACE;
use machineguard_model::text::listed;
use machineguard_model::{ClusterInfo, Family, Kind, Object};

use crate::leaks::{ApiGroups, is_forbidden};
use crate::originals::{mirrored, node_pool_of};

/// Its machines are in an Auto Scaling group or a managed node group.
const MACHINE_POOL: &str = "MachinePool";
const MOST_NAMESPACES_SHOWN: usize = 10;

#[derive(Default)]
pub struct TenantObjects {
    /// Linked.
    pub objects: Vec<Object>,
    /// Each listing that failed.
    pub failures: Vec<String>,
}

impl TenantObjects {
    /// Those of the tenant namespaces. `own` are the cluster's objects of the Machine API.
    pub async fn read<'a>(
        api: &TenantApi,
        engine: &Engine,
        own: impl IntoIterator<Item = &'a Object>,
    ) -> Self {
        let homes = BTreeSet::from_iter(own.into_iter().map(|it| &it.metadata.namespace));
        let (objects, mut unlisted) = list_linked(api, engine).await;
        // Who works on the Machine API needs no right to other kinds in its namespaces.
        unlisted.retain(|it| {
            let is_at_home = it.namespace.as_ref().is_some_and(|it| homes.contains(it));
            let is_withheld =
                it.why.cause == Cause::Credentials || it.why.detail.starts_with(NEVER_GATHERED);
            !(is_at_home && is_withheld)
        });
        let mut failures = Vec::from_iter(unlisted.iter().map(ToString::to_string));
        failures.dedup();
        Self { objects, failures }
    }
}

/// The reviewed objects of the tenant namespaces, and what the listing lacks.
pub async fn list_linked(api: &TenantApi, engine: &Engine) -> (Vec<Object>, Vec<Unlisted>) {
    let (mut objects, mut unlisted, mut listing) = (Vec::new(), Vec::new(), api.list_reviewed());
    while let Some(listed) = listing.next().await {
        match listed {
            Ok(object) => objects.push(engine.linked(object)),
            Err(gap) => unlisted.push(gap),
        }
    }
    (objects, unlisted)
}

/// What makes machines, and is not among a command's objects. Each text is `what: why`.
#[derive(Default)]
pub struct Unread {
    /// In the tenant namespaces.
    pub other_kinds: Vec<String>,
    pub elsewhere: Vec<String>,
}

impl Unread {
    /// For an answer on which something may be deleted. Every refused listing is a gap.
    pub(crate) async fn find_all(client: &Client, scope: &TenantScope) -> Self {
        Self::search(client, scope, Family::ALL.into()).await
    }

    /// Passes over a refused listing of a family of which there is no sign. `objects` are all that
    /// were read, of which those of the Machine API are in `namespaces`.
    pub async fn find<'a>(
        client: &Client,
        scope: &TenantScope,
        namespaces: &[String],
        objects: impl IntoIterator<Item = &'a Object>,
    ) -> Self {
        Self::search(client, scope, families_in_use(scope, namespaces, objects)).await
    }

    async fn search(client: &Client, scope: &TenantScope, required: BTreeSet<Family>) -> Self {
        let search = match Search::new(client, scope, required).await {
            Ok(search) => search,
            Err(why) => return Self { elsewhere: vec![why], ..Self::default() },
        };
        let kinds = Kind::reviewed().filter(|kind| kind.family() != Family::MachineApi);
        // An infrastructure machine has a Machine beside it.
        let kinds = kinds.filter(|kind| kind.platform().is_none() || kind.is_template());
        let kinds = kinds.map(|kind| (kind, kind.as_str()));
        let kinds = Vec::from_iter(kinds.chain([(Kind::MachineDeployment, MACHINE_POOL)]));
        Self { other_kinds: search.machine_pools().await, elsewhere: search.elsewhere(kinds).await }
    }
}

/// As [`Unread::elsewhere`], of the Clusters and HostedClusters. One may have no machines left.
pub async fn clusters_elsewhere(
    client: &Client,
    scope: &TenantScope,
    namespaces: &[String],
) -> Vec<String> {
    let kinds = [Kind::Cluster, Kind::HostedCluster].map(|kind| (kind, kind.as_str()));
    match Search::new(client, scope, families_in_use(scope, namespaces, [])).await {
        Ok(search) => search.elsewhere(kinds.into()).await,
        Err(why) => vec![why],
    }
}

fn families_in_use<'a>(
    scope: &TenantScope,
    namespaces: &[String],
    objects: impl IntoIterator<Item = &'a Object>,
) -> BTreeSet<Family> {
    let mut used =
        BTreeSet::from_iter(objects.into_iter().map(|object| match object.kind.family() {
            Family::MachineApi if object.belongs_to_cluster_api() => Family::ClusterApi,
            family => family,
        }));
    used.extend(scope.families().filter(|family| {
        scope.namespaces(*family).is_none_or(|all| all.iter().any(|it| !namespaces.contains(it)))
    }));
    used
}

struct Search<'a> {
    groups: ApiGroups<'a>,
    scope: &'a TenantScope,
    /// The families of which a refused listing is a gap.
    required: BTreeSet<Family>,
}

impl<'a> Search<'a> {
    async fn new(
        client: &'a Client,
        scope: &'a TenantScope,
        required: BTreeSet<Family>,
    ) -> Result<Self, String> {
        match ApiGroups::read(client).await {
            Ok(groups) => Ok(Self { groups, scope, required }),
            Err(error) => Err(format!("Cluster API and HyperShift: {error}")),
        }
    }

    async fn machine_pools(&self) -> Vec<String> {
        let places = self.scope.namespaces(Family::ClusterApi);
        let places = places.map_or(vec![None], |all| all.into_iter().map(Some).collect());
        let (mut found, mut failures) = (Vec::new(), BTreeSet::new());
        for namespace in places {
            let add = |pool: DynamicObject| {
                let (namespace, name) = (pool.namespace().unwrap_or_default(), pool.name_any());
                found.push(format!(
                    "{MACHINE_POOL} {namespace}/{name}: machineguard does not read this kind"
                ));
            };
            let failure = self.each(Kind::Cluster, MACHINE_POOL, namespace.as_deref(), add).await;
            // That one is searched by default, whoever asks.
            let failure = failure.filter(|_| namespace.as_deref() != Some(DEFAULT_NAMESPACE));
            failures.extend(failure.map(|why| format!("{MACHINE_POOL}s: {why}")));
        }
        found.into_iter().chain(failures).collect()
    }

    /// `kinds` are as [`Self::each`] takes them.
    async fn elsewhere(&self, kinds: Vec<(Kind, &'static str)>) -> Vec<String> {
        let (mut namespaces, mut failures) = (BTreeSet::new(), BTreeSet::new());
        for (kind, name) in kinds {
            if self.scope.namespaces(kind.family()).is_none() {
                continue;
            }
            let add = |listed: DynamicObject| {
                let object = resources::to_object(kind, listed, &ClusterInfo::default());
                if !self.scope.covers(kind.family(), &object.metadata.namespace)
                    && !is_copy(&object)
                {
                    namespaces.insert(object.metadata.namespace);
                }
            };
            let failure = self.each(kind, name, None, add).await;
            failures.extend(
                failure
                    .map(|why| format!("other namespaces for Cluster API and HyperShift: {why}")),
            );
        }
        let unexamined = (!namespaces.is_empty()).then(|| {
            let more = match namespaces.len().saturating_sub(MOST_NAMESPACES_SHOWN) {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let shown = listed(namespaces.iter().take(MOST_NAMESPACES_SHOWN));
            format!("Cluster API and HyperShift in {shown}{more}: not a --tenant-namespace")
        });
        unexamined.into_iter().chain(failures).collect()
    }

    /// The objects of the kind `name` in the group of `kin`, in any version. Returns what went wrong.
    async fn each(
        &self,
        kin: Kind,
        name: &'static str,
        namespace: Option<&str>,
        mut take: impl FnMut(DynamicObject),
    ) -> Option<String> {
        let take = |object| {
            take(object);
            Ok(())
        };
        let error = self.groups.each((kin.group(), name), namespace, take).await.err()?;
        if !is_forbidden(&error) {
            return Some(error.to_string());
        }
        self.required.contains(&kin.family()).then(|| "you are not permitted to list them".into())
    }
}

/// OpenShift makes a Cluster for itself and a template for each mirror, and pauses only the set.
fn is_copy(object: &Object) -> bool {
    let is_unpaused_mirror = object.kind.is_template() || object.kind == Kind::Cluster;
    let control_plane = object.raw.pointer("/spec/controlPlaneRef/kind");
    node_pool_of(object).or_else(|| mirrored(object)).is_some()
        || (is_unpaused_mirror && object.metadata.namespace == OPENSHIFT_NAMESPACE)
        || control_plane.is_some_and(|kind| kind == "HostedControlPlane")
}
