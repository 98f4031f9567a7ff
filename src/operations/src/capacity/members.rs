//! Which objects a census counts, so that each machine counts once. Pure.

use std::collections::BTreeSet;
use std::sync::Arc;

use machineguard_model::tenancy::OPENSHIFT_NAMESPACE;
use machineguard_model::{Family, Kind, Object, ObjectName};

use crate::originals::{mirrored, node_pool_of};
use crate::tenant_words::why_unresolved;

/// A linked object of any kind.
pub struct Member {
    pub object: Arc<Object>,
    /// How many Machines a set has.
    pub existing: i64,
    /// A set's autoscaler's.
    pub maximum: Option<i64>,
}

/// A set whose Machines cannot be counted.
#[derive(Clone)]
pub(super) struct Uncounted {
    pub name: ObjectName,
    pub why: String,
    /// If that object is there, it stands for this one.
    original: Option<ObjectName>,
}

/// Whether it stands for Machines that no set counts.
pub fn stands_for_machines(object: &Object) -> bool {
    match object.kind {
        _ if object.is_deleting() => false,
        // An inactive one launches nothing.
        Kind::ControlPlaneMachineSet => object.machine_api().active,
        Kind::Machine => !object.is_in_machine_set(),
        Kind::CapiMachine => {
            object.controller().is_none() && !object.is_paused() && why_unresolved(object).is_none()
        }
        kind => kind.is_set(),
    }
}

impl Uncounted {
    /// `None` for what can be counted.
    pub fn of(object: &Object) -> Option<Self> {
        if !object.kind.is_set() || object.kind == Kind::ControlPlaneMachineSet {
            return None;
        }
        let is_machine_api = object.kind.family() == Family::MachineApi;
        let has_count = object.wanted_machines() >= 0
            && object.decode_issues.iter().all(|it| it.path != "spec.replicas");
        let (why, original) = if let Some(pool) = node_pool_of(object) {
            ("its NodePool was not read", Some(pool))
        } else if let Some((kind @ Kind::MachineDeployment, name)) = object.owner() {
            let deployment = ObjectName::new(kind, &object.metadata.namespace, name);
            ("its MachineDeployment was not read", Some(deployment))
        } else if object.is_paused() {
            let why = if is_machine_api { "Cluster API manages it" } else { "it is paused" };
            (why, mirrored(object))
        } else if !has_count {
            ("its replicas are not a count", None)
        } else if is_machine_api && object.launches.is_empty() {
            ("it has no providerSpec for AWS or OpenStack", None)
        } else {
            let why = why_unresolved(object)?;
            return Some(Self { name: ObjectName::of(object), why, original: None });
        };
        Some(Self { name: ObjectName::of(object), why: why.to_owned(), original })
    }

    /// Drops those that one of the `counted` stands for, or one that is left.
    pub fn drop_copies(all: &mut Vec<Self>, counted: impl Iterator<Item = ObjectName>) {
        // While a set is being migrated, both of its copies are paused.
        let stays = |it: &&Self| it.original.is_none() || it.name.kind == Kind::MachineSet;
        let others = all.iter().filter(stays).map(|it| it.name.clone());
        let present = BTreeSet::from_iter(counted.chain(others));
        all.retain(|it| it.original.as_ref().is_none_or(|name| !present.contains(name)));
    }
}

/// The Cluster or HostedCluster whose Nodes its Machines become. `None` for the cluster at hand.
pub(super) fn workload_cluster(object: &Object) -> Option<ObjectName> {
    let cluster = &object.cluster_api()?.cluster.as_ref()?.name;
    (cluster.namespace != OPENSHIFT_NAMESPACE).then(|| cluster.clone())
}

/// The part of `count` Machines that a control plane puts in one of its failure domains.
pub(super) fn share(count: i64, domain: usize, domains: usize) -> i64 {
    let [domain, domains] = [domain, domains.max(1)].map(|it| i64::try_from(it).unwrap_or(1));
    count / domains + i64::from(domain < count % domains)
}

#[cfg(test)]
mod tests {
    use machineguard_model::ClusterInfo;
    use serde_json::{Value, json};

    use super::*;

    fn object(kind: Kind, namespace: &str, mut raw: Value) -> Object {
        raw["metadata"]["name"] = "a".into();
        Object::new(kind, raw, namespace, &ClusterInfo::default())
    }

    /// What is reported as not counted, beside the `counted`.
    fn reported(objects: &[&Object], counted: &[&Object]) -> Vec<String> {
        let mut all = Vec::from_iter(objects.iter().filter_map(|it| Uncounted::of(it)));
        Uncounted::drop_copies(&mut all, counted.iter().map(|it| ObjectName::of(it)));
        all.into_iter().map(|it| it.why).collect()
    }

    #[test]
    fn a_copy_is_reported_only_without_its_original() {
        let pause = json!({"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}});
        let mirror = object(Kind::CapiMachineSet, OPENSHIFT_NAMESPACE, pause.clone());
        let paused = object(Kind::CapiMachineSet, "team", pause);
        let status = json!({"status": {"authoritativeAPI": "ClusterAPI"}});
        let old = object(Kind::MachineSet, "openshift-machine-api", status);
        let annotations = json!({"hypershift.openshift.io/nodePool": "team/a"});
        let metadata = json!({"metadata": {"annotations": annotations}});
        let generated = object(Kind::MachineDeployment, "team-hosted", metadata);
        let pool = object(Kind::NodePool, "team", json!({}));

        assert_eq!(reported(&[&mirror, &paused], &[&old]), ["it is paused"]);
        assert_eq!(reported(&[&old], &[&mirror]), [""; 0]);
        assert_eq!(reported(&[&old], &[]), ["Cluster API manages it"]);
        assert_eq!(reported(&[&old, &mirror], &[]), ["Cluster API manages it"], "migrating");
        assert_eq!(reported(&[&generated], &[&pool]), [""; 0]);
        assert_eq!(reported(&[&generated], &[]), ["its NodePool was not read"]);
    }

    #[test]
    fn a_control_plane_spreads_evenly() {
        let spread =
            |count, domains| Vec::from_iter((0..domains).map(|at| share(count, at, domains)));
        assert_eq!(spread(5, 3), [2, 2, 1]);
        assert_eq!(spread(1, 3), [1, 0, 0]);
        assert_eq!(spread(3, 1), [3]);
    }
}
