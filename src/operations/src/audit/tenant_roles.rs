//! Which of the tenants' objects are audited, so that each fault is reported once. Pure.
//!
//! A fault of a template, a cluster or an identity is reported on the MachineDeployment, control
//! plane or NodePool that launches from it.

use std::collections::{HashMap, HashSet};

use machineguard_model::cluster_api::Idle;
use machineguard_model::{Kind, Object, ObjectName};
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

/// Takes the objects in the order of [`KINDS`].
#[derive(Default)]
pub(super) struct Roles {
    /// A MachineDeployment's own pause does not stop its sets.
    paused: HashSet<ObjectName>,
    deployment_of: HashMap<ObjectName, ObjectName>,
}

impl Roles {
    pub fn assign(&mut self, mut object: Object) -> Option<Audited> {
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
