//! The objects of Cluster API and HyperShift that a cluster holds.

use std::collections::{BTreeSet, HashSet};

use machineguard_cluster::{ClusterArgs, NEVER_GATHERED, Unlisted};
use machineguard_engine::Engine;
use machineguard_model::hypershift::hosted_namespace;
use machineguard_model::tenancy::OPENSHIFT_NAMESPACE;
use machineguard_model::text::listed;
use machineguard_model::{Kind, Object};
use machineguard_operations::tenant_objects::{Unread, list_linked};

use crate::connected_cluster::ConnectedCluster;

#[derive(Default)]
pub struct Tenants {
    /// Linked. Without those that only repeat a NodePool or an object of the Machine API.
    pub objects: Vec<Object>,
    /// What was asked for, and could not be listed.
    pub unlisted: Vec<Unlisted>,
    /// What else the cluster holds, or may hold, in words.
    pub not_examined: Vec<String>,
    /// Whether some of that is in the namespaces that were asked for.
    pub has_other_kinds: bool,
}

impl Tenants {
    pub async fn read(cluster: &ConnectedCluster, engine: &Engine, flags: &ClusterArgs) -> Self {
        let (objects, gaps) = list_linked(cluster.view.tenant_api(), engine).await;
        let is_asked_for = cluster.is_asked_about_tenants(flags);
        let is_error = |it: &Unlisted| is_asked_for && !it.why.detail.starts_with(NEVER_GATHERED);
        let (unlisted, unread): (Vec<_>, Vec<_>) = gaps.into_iter().partition(is_error);
        let has_other_kinds = is_asked_for && !unread.is_empty();
        let mut tenants = Self { objects, unlisted, has_other_kinds, ..Self::default() };
        let unread = unread.iter().map(|it| format!("{}.{}", it.kind.plural(), it.kind.group()));
        let unread = BTreeSet::from_iter(unread);
        if !unread.is_empty() {
            tenants.not_examined.push(format!("{}: they could not be listed", listed(unread)));
        }
        tenants.drop_copies();
        tenants
    }

    /// Finds the MachinePools, and the other namespaces. `own` are the objects of the Machine API.
    pub async fn note_unread<'a>(
        &'a mut self,
        cluster: &ConnectedCluster,
        flags: &ClusterArgs,
        own: impl Iterator<Item = &'a Object>,
    ) {
        let unread = cluster.unread(flags, own.chain(&self.objects)).await;
        let Some(Unread { other_kinds, elsewhere }) = unread else {
            let what =
                "Cluster API and HyperShift, but for what was gathered in the given namespaces";
            return self.not_examined.push(what.to_owned());
        };
        self.has_other_kinds |= !other_kinds.is_empty() && cluster.is_asked_about_tenants(flags);
        self.not_examined.extend(other_kinds.into_iter().chain(elsewhere));
    }

    fn drop_copies(&mut self) {
        let pools = self.objects.iter().filter(|it| it.kind == Kind::NodePool);
        let hosted = HashSet::<_>::from_iter(pools.filter_map(|pool| {
            let cluster = &pool.cluster_api()?.cluster.as_ref()?.name;
            Some(hosted_namespace(&cluster.namespace, &cluster.name))
        }));
        self.objects.retain(|object| {
            let namespace = &object.metadata.namespace;
            // A namespace's name alone would let one tenant's NodePool hide another's objects.
            let repeats_pool = hosted.contains(namespace)
                && object.cluster_api().is_some_and(|view| view.is_hypershifts());
            !(repeats_pool || (namespace == OPENSHIFT_NAMESPACE && object.is_paused()))
        });
    }
}
