//! The objects of Cluster API and HyperShift that a cluster holds.

use std::collections::{BTreeSet, HashSet};

use futures::StreamExt;
use machineguard_cluster::{ClusterArgs, Unlisted};
use machineguard_engine::Engine;
use machineguard_model::facts::Cause;
use machineguard_model::text::listed;
use machineguard_model::{Family, Kind, Object};

use crate::setup::ConnectedCluster;

/// Where OpenShift keeps paused copies of the Machine API's objects.
const MIRRORS: &str = "openshift-cluster-api";

#[derive(Default)]
pub struct Tenants {
    /// Linked. Without those that only repeat a NodePool or an object of the Machine API.
    pub objects: Vec<Object>,
    /// What was asked for, and could not be listed.
    pub unlisted: Vec<Unlisted>,
    /// What nobody asked for, in words.
    pub not_examined: Vec<String>,
}

impl Tenants {
    pub async fn read(cluster: &ConnectedCluster, engine: &Engine, flags: &ClusterArgs) -> Self {
        let mut tenants = Self::default();
        // Who came for the Machine API needs no right to other kinds.
        let is_asked_for = !flags.tenant_namespaces.is_empty() || cluster.lacks_machine_api;
        let mut unread = BTreeSet::new();
        let mut listing = cluster.view.tenant_api().list_reviewed();
        while let Some(item) = listing.next().await {
            match item {
                Ok(object) => tenants.objects.push(engine.linked(object)),
                Err(it) if is_asked_for && it.why.cause != Cause::Offline => {
                    tenants.unlisted.push(it);
                }
                Err(it) => drop(unread.insert(format!("{}.{}", it.kind.plural(), it.kind.group()))),
            }
        }
        if !unread.is_empty() {
            tenants.not_examined.push(format!("{}, which could not be listed", listed(unread)));
        }
        tenants.not_examined.extend(elsewhere(cluster).await);
        tenants.drop_copies();
        tenants
    }

    fn drop_copies(&mut self) {
        let of_pools = self.objects.iter().filter(|it| it.kind == Kind::NodePool).map(|pool| {
            let cluster = pool.raw.pointer("/spec/clusterName").and_then(|it| it.as_str());
            format!("{}-{}", pool.metadata.namespace, cluster.unwrap_or_default().replace('.', "-"))
        });
        let hosted_control_planes: HashSet<_> = of_pools.collect();
        self.objects.retain(|Object { kind, metadata, .. }| {
            *kind == Kind::NodePool || !hosted_control_planes.contains(&metadata.namespace)
        });
        self.objects.retain(|it| !(it.metadata.namespace == MIRRORS && it.is_paused()));
    }
}

/// The namespaces that have such objects, or may have, and that were not read.
async fn elsewhere(cluster: &ConnectedCluster) -> Vec<String> {
    const FLAG: &str = "name them with --tenant-namespace";
    let api = cluster.view.tenant_api();
    let (scope, mut notes) = (api.scope(), Vec::new());
    if cluster.name.gathering.is_some() {
        let is_whole = |family| scope.namespaces(family).is_none();
        let is_whole = is_whole(Family::ClusterApi) && is_whole(Family::HyperShift);
        let note = "any objects of Cluster API and HyperShift outside the given namespaces";
        return Vec::from_iter((!is_whole).then(|| note.to_owned()));
    }
    for (kind, whose) in [(Kind::Cluster, "Cluster API"), (Kind::HostedCluster, "HyperShift")] {
        if scope.namespaces(kind.family()).is_none() {
            continue;
        }
        let (mut listing, mut namespaces) = (api.list_at(kind, None).await, BTreeSet::new());
        while let Some(item) = listing.next().await {
            match item {
                Ok(it) if scope.covers(kind.family(), &it.metadata.namespace) => {}
                Ok(it) => drop(namespaces.insert(it.metadata.namespace)),
                Err(_) => notes.push(format!("any objects of {whose} in other namespaces; {FLAG}")),
            }
        }
        if !namespaces.is_empty() {
            notes.push(format!("the objects of {whose} in {}; {FLAG}", listed(namespaces)));
        }
    }
    notes
}
