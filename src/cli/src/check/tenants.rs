//! The objects of Cluster API and HyperShift that a cluster holds.

use std::collections::{BTreeSet, HashSet};

use futures::StreamExt;
use machineguard_cluster::{ClusterArgs, Unlisted};
use machineguard_engine::Engine;
use machineguard_model::facts::Cause;
use machineguard_model::hypershift::hosted_namespace;
use machineguard_model::tenancy::OPENSHIFT_NAMESPACE;
use machineguard_model::text::listed;
use machineguard_model::{Kind, Object};
use machineguard_operations::tenant_objects::Unread;

use crate::setup::ConnectedCluster;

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
    is_asked_for: bool,
}

impl Tenants {
    pub async fn read(cluster: &ConnectedCluster, engine: &Engine, flags: &ClusterArgs) -> Self {
        // Who came for the Machine API needs no right to other kinds.
        let is_asked_for = !flags.tenant_namespaces.is_empty() || cluster.lacks_machine_api;
        let mut tenants = Self { is_asked_for, ..Self::default() };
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
            tenants.not_examined.push(format!("{}: they could not be listed", listed(unread)));
        }
        tenants.drop_copies();
        tenants
    }

    /// Finds the MachinePools, and the other namespaces. `own` are the objects of the Machine API,
    /// in `namespaces`.
    pub async fn note_unread<'a>(
        &'a mut self,
        cluster: &ConnectedCluster,
        namespaces: &[String],
        own: impl Iterator<Item = &'a Object>,
    ) {
        if cluster.name.gathering.is_some() {
            let what =
                "Cluster API and HyperShift, but for what was gathered in the given namespaces";
            return self.not_examined.push(what.to_owned());
        }
        let (scope, all) = (cluster.view.tenant_api().scope(), own.chain(&self.objects));
        let Unread { other_kinds, elsewhere } =
            Unread::find(&cluster.client, &scope, namespaces, all).await;
        self.has_other_kinds = !other_kinds.is_empty() && self.is_asked_for;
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
