//! The stages in which a Machine can be stuck. Pure.

use std::fmt;

use machineguard_model::Object;
use serde::Serialize;

/// What a Machine that is not running is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Provisioning,
    Failed,
    Deleting,
}

impl Stage {
    /// `None` for a Machine that has its Node.
    pub fn of(machine: &Object) -> Option<Self> {
        if machine.cluster_api().is_some() && !machine.is_deleting() {
            return Self::of_cluster_api(machine);
        }
        match machine.machine_api().status.phase.as_str() {
            _ if machine.is_deleting() => Some(Self::Deleting),
            "Failed" => Some(Self::Failed),
            "Running" => None,
            _ => machine.machine_api().status.node_ref.is_none().then_some(Self::Provisioning),
        }
    }

    fn of_cluster_api(machine: &Object) -> Option<Self> {
        let phase = machine.text_at("/status/phase");
        if phase == "Failed" || machine.failure_message().is_some() {
            return Some(Self::Failed);
        }
        let has_node = phase == "Running" || !machine.text_at("/status/nodeRef/name").is_empty();
        (!has_node).then_some(Self::Provisioning)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Provisioning => "is still provisioning",
            Self::Failed => "has failed",
            Self::Deleting => "is still being deleted",
        })
    }
}
