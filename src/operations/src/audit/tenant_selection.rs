//! Which of the tenants' objects are audited, so that each fault is reported once. Pure.
//!
//! A fault of a template, a cluster or an identity is reported on the MachineDeployment, control
//! plane or NodePool that launches from it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use machineguard_model::cluster_api::Idle;
use machineguard_model::memory::object_footprint;
use machineguard_model::tenancy::{FairBudget, FairShare};
use machineguard_model::{Account, Kind, Object, ObjectName};
use serde_json::json;

/// Each before those that it controls. Templates and infrastructure machines count through these.
pub(super) const KINDS: [Kind; 5] = [
    Kind::NodePool,
    Kind::KubeadmControlPlane,
    Kind::MachineDeployment,
    Kind::CapiMachineSet,
    Kind::CapiMachine,
];

pub(super) struct Audited {
    pub object: Object,
    /// The set that reports what the two have in common.
    pub set: Option<ObjectName>,
    /// False for a Machine that was launched for a controller, which never uses its spec again.
    pub is_reviewed: bool,
}

/// Takes the objects in the order of [`KINDS`], and holds those to audit.
pub(super) struct Selection {
    pub by_account: BTreeMap<Option<Arc<Account>>, Vec<Audited>>,
    /// For each namespace that has any object, how many found no room in memory.
    pub left_out: BTreeMap<String, usize>,
    room: FairBudget,
    shares: Vec<FairShare>,
    /// A MachineDeployment's own pause does not stop its sets.
    paused: HashSet<ObjectName>,
    deployment_of: HashMap<ObjectName, ObjectName>,
}

impl Selection {
    pub fn within(bytes: usize) -> Self {
        let (by_account, left_out, shares, paused, deployment_of) = Default::default();
        Self { by_account, left_out, room: FairBudget::new(bytes), shares, paused, deployment_of }
    }

    pub fn add(&mut self, object: Object) {
        let namespace = object.metadata.namespace.clone();
        let audited = self.select(object);
        let left_out = self.left_out.entry(namespace.clone()).or_default();
        let Some(audited) = audited else { return };
        let Some(share) = self.room.take(&namespace, object_footprint(&audited.object)) else {
            *left_out += 1;
            return;
        };
        self.shares.push(share);
        let account = audited.object.launches.first().map(|it| Arc::clone(&it.account));
        self.by_account.entry(account).or_default().push(audited);
    }

    fn select(&mut self, mut object: Object) -> Option<Audited> {
        let (name, view) = (ObjectName::of(&object), object.cluster_api()?);
        let controller = object.controller().and_then(|owner| {
            Some(ObjectName::new(owner.known_kind()?, &name.namespace, &owner.name))
        });
        if object.is_paused() {
            self.paused.insert(name);
            return None;
        }
        if let (Kind::CapiMachineSet, Some(deployment)) = (object.kind, &controller)
            && deployment.kind == Kind::MachineDeployment
            && !self.paused.contains(deployment)
        {
            self.deployment_of.insert(name, deployment.clone());
            return None;
        }
        let is_left_out =
            view.is_hypershifts() || view.cluster.as_ref().is_some_and(|it| it.is_deleting);
        if is_left_out || object.is_deleting() || object.idle() == Some(Idle::Superseded) {
            return None;
        }
        let is_reviewed = object.idle() != Some(Idle::Launched) || object.controller().is_none();
        if !is_reviewed {
            // They are the most of all objects, and are all held at once.
            let status = ["phase", "lastUpdated", "nodeRef"]
                .map(|key| (key, object.raw.get("status").and_then(|it| it.get(key)).cloned()));
            object.raw = json!({
                "apiVersion": object.text_at("/apiVersion"),
                "spec": {"providerID": object.text_at("/spec/providerID")},
                "status": HashMap::from(status),
            });
        }
        let set = controller.map(|set| self.deployment_of.get(&set).cloned().unwrap_or(set));
        Some(Audited { object, set, is_reviewed })
    }
}

#[cfg(test)]
mod tests {
    use machineguard_model::ClusterInfo;

    use super::*;

    #[test]
    fn a_namespace_beyond_its_memory_is_counted_and_leaves_room_for_the_next() {
        let deployment = |namespace| {
            let raw = json!({"metadata": {"name": "workers"}, "spec": {"replicas": 1}});
            Object::new(Kind::MachineDeployment, raw, namespace, &ClusterInfo::default())
        };
        let mut selection = Selection::within(9 * object_footprint(&deployment("a")));
        for namespace in ["a"; 10].into_iter().chain(["b"]) {
            selection.add(deployment(namespace));
        }
        assert_eq!(selection.left_out, [("a".to_owned(), 4), ("b".to_owned(), 0)].into());
        assert_eq!(selection.by_account.values().flatten().count(), 7);
    }
}
