//! What is kept of each stored Machine, for the rules that compare an object with its neighbours.

use jiff::Timestamp;
use serde_json::Value;

use crate::Object;
use crate::decode::value_in_any_case;
use crate::machine_api::aws;
use crate::metadata::{Labels, Reference};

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
    /// What it has in each of [`aws::DEFAULTED_FIELDS`]. Kept only for the control plane.
    pub defaulted_values: Vec<String>,
}

impl MachineRecord {
    pub fn of(machine: &Object) -> Self {
        Self::with_provider_value(machine, machine.provider_value())
    }

    /// For a Machine that was read without its providerSpec.
    pub fn with_provider_value(machine: &Object, spec: &Value) -> Self {
        let (metadata, is_control_plane) = (&machine.metadata, machine.looks_like_control_plane());
        let text = |keys| value_in_any_case(spec, keys).and_then(Value::as_str).unwrap_or_default();
        let defaulted = aws::DEFAULTED_FIELDS.into_iter().filter(|_| is_control_plane);
        Self {
            namespace: metadata.namespace.clone(),
            name: machine.name().to_owned(),
            uid: metadata.uid.clone(),
            created_at: metadata.creation_timestamp.parse().ok(),
            labels: metadata.labels.clone(),
            controller: machine.controller().cloned(),
            is_control_plane,
            bound_instance_id: machine.bound_instance_id().map(str::to_owned),
            annotated_server_id: machine.annotated_server_id().map(str::to_owned),
            is_deleting: machine.is_deleting(),
            defaulted_values: defaulted.map(|keys| text(keys).to_owned()).collect(),
        }
    }

    /// Whether `machine` has this one's name.
    pub fn is(&self, machine: &Object) -> bool {
        self.name == machine.name() && self.namespace == machine.metadata.namespace
    }
}
