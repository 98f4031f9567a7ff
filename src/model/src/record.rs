//! What is kept of each stored Machine, for the rules that compare an object with its neighbours.

use jiff::Timestamp;

use crate::Object;
use crate::object::{Labels, Reference};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineRecord {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// `None` for a manifest that has yet to be applied.
    pub created_at: Option<Timestamp>,
    pub labels: Labels,
    /// The owner that is marked as its controller, of any kind.
    pub controller: Option<Reference>,
    /// On any sign of it.
    pub is_control_plane: bool,
    /// The last part of its `providerID`, or the id in its status.
    pub bound_instance_id: Option<String>,
    /// The id in the annotation that the first OpenStack provider goes by.
    pub annotated_server_id: Option<String>,
    pub is_deleting: bool,
}

impl MachineRecord {
    pub fn of(machine: &Object) -> Self {
        let metadata = &machine.metadata;
        Self {
            namespace: metadata.namespace.clone(),
            name: machine.name().to_owned(),
            uid: metadata.uid.clone(),
            created_at: metadata.creation_timestamp.parse().ok(),
            labels: metadata.labels.clone(),
            controller: machine.controller().cloned(),
            is_control_plane: machine.looks_like_control_plane(),
            bound_instance_id: machine.bound_instance_id().map(str::to_owned),
            annotated_server_id: machine.annotated_server_id().map(str::to_owned),
            is_deleting: machine.is_deleting(),
        }
    }

    /// Whether `machine` has this one's name.
    pub fn is(&self, machine: &Object) -> bool {
        self.name == machine.name() && self.namespace == machine.metadata.namespace
    }
}
