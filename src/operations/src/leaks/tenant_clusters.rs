//! The Clusters and HostedClusters of the tenant namespaces, and the accounts that each launches in.

use std::collections::BTreeMap;
use std::sync::Arc;

use machineguard_cluster::Unlisted;
use machineguard_engine::Engine;
use machineguard_model::cluster_api::names::CLUSTER_LABEL;
use machineguard_model::cluster_api::names::HOSTED_CONTROL_PLANE;
use machineguard_model::cluster_api::{Body, Idle};
use machineguard_model::hypershift::hosted_namespace;
use machineguard_model::resource::Owner;
use machineguard_model::{Account, Kind, Object, ObjectName, Platform};
use serde_json::json;

use super::claim_source::AccountUsage;
use crate::Tenants;

/// Those that may name an account of their own. Templates count through them.
const MEMBERS: [Kind; 4] =
    [Kind::MachineDeployment, Kind::KubeadmControlPlane, Kind::CapiMachineSet, Kind::CapiMachine];

pub(super) struct TenantCluster {
    /// Without its spec and status.
    pub object: Object,
    /// Its one namespace is that of its machines.
    pub owner: Owner,
    /// A move has objects missing from one management cluster or the other.
    pub is_paused: bool,
    /// The Cluster that HyperShift makes for a HostedCluster.
    pub is_hypershifts: bool,
    /// Empty on another cloud.
    pub accounts: BTreeMap<Arc<Account>, AccountUsage>,
    pub machine_sets: Vec<String>,
}

pub(super) type TenantClusters = BTreeMap<ObjectName, TenantCluster>;

pub(super) async fn list(tenants: Tenants<'_>) -> (TenantClusters, Vec<Unlisted>) {
    let (mut clusters, mut unlisted) = (TenantClusters::new(), Vec::new());
    for kind in [Kind::Cluster, Kind::HostedCluster] {
        let add = |object: Object| {
            clusters.insert(ObjectName::of(&object), TenantCluster::new(object, tenants.engine));
        };
        unlisted.extend(tenants.each(kind, add).await);
    }
    (clusters, unlisted)
}

/// An OpenStackMachine may have another identity than its cluster, and so another project.
pub(super) async fn add_members(
    tenants: Tenants<'_>,
    clusters: &mut TenantClusters,
) -> Vec<Unlisted> {
    let mut unlisted = Vec::new();
    for kind in MEMBERS {
        let add = |member: Object| {
            let name = member.cluster_api().and_then(|view| view.cluster.as_ref());
            if let Some(cluster) = name.and_then(|it| clusters.get_mut(&it.name)) {
                cluster.add(&member);
            }
        };
        unlisted.extend(tenants.each(kind, add).await);
    }
    unlisted
}

impl TenantCluster {
    fn new(mut object: Object, engine: &Engine) -> Self {
        let (namespace, name) = (object.metadata.namespace.clone(), object.name().to_owned());
        let stand_in = stand_in(&object).map(|(kind, raw)| {
            engine.linked(Object::new(kind, raw, &namespace, &engine.view().info()))
        });
        let (infra_id, namespace) = match object.kind {
            Kind::HostedCluster => {
                (object.text_at("/spec/infraID").to_owned(), hosted_namespace(&namespace, &name))
            }
            _ => (name, namespace),
        };
        let is_paused = object.is_paused()
            || stand_in.as_ref().is_some_and(|it| it.idle() == Some(Idle::Paused));
        let is_hypershifts = object.text_at("/spec/controlPlaneRef/kind") == HOSTED_CONTROL_PLANE;
        object.raw = json!({"apiVersion": object.text_at("/apiVersion")});
        let mut cluster = Self {
            object,
            owner: Owner { is_cluster_api: true, ..Owner::new(&infra_id, &[namespace]) },
            is_paused,
            is_hypershifts,
            accounts: BTreeMap::new(),
            machine_sets: Vec::new(),
        };
        stand_in.iter().for_each(|it| cluster.add(it));
        cluster
    }

    pub fn machines_namespace(&self) -> &str {
        self.owner.namespaces.first().map_or("", String::as_str)
    }

    fn add(&mut self, member: &Object) {
        if member.kind == Kind::CapiMachineSet {
            self.machine_sets.push(member.name().to_owned());
        }
        for launch in &member.launches {
            let usage = self.accounts.entry(Arc::clone(&launch.account)).or_default();
            let instance = member.instance_id().filter(|_| !member.is_deleting());
            let ids = match member.failure_message() {
                Some(_) => &mut usage.failed,
                None => &mut usage.live,
            };
            ids.extend(instance.map(str::to_lowercase));
        }
    }
}

/// A machine that inherits all it can. Its links lead to the cluster's own account under the checks
/// of any other, also when the cluster is being deleted and has no machine left.
fn stand_in(cluster: &Object) -> Option<(Kind, serde_json::Value)> {
    let name = cluster.name();
    let platform = match &cluster.cluster_api()?.own.body {
        Body::Cluster(cluster) => cluster.infrastructure.known_kind()?.platform()?,
        _ => {
            let platform = json!({"type": cluster.text_at("/spec/platform/type")});
            let spec = json!({"clusterName": name, "platform": platform});
            return Some((Kind::NodePool, json!({"spec": spec})));
        }
    };
    let kind = match platform {
        Platform::Aws => Kind::AwsMachine,
        Platform::OpenStack => Kind::OpenStackMachine,
    };
    Some((kind, json!({"metadata": {"labels": {CLUSTER_LABEL: name}}})))
}
