//! What the controllers of Cluster API and HyperShift have recorded on an object.

use super::{at, read_at};
use crate::machine_api::Condition;
use crate::{Kind, Object};

/// A provider records its instance under its own name first, and as `providerID` later.
const INSTANCE_FIELDS: [(&str, &str); 3] = [
    ("spec.providerID", "/spec/providerID"),
    ("spec.instanceID", "/spec/instanceID"),
    ("status.instanceID", "/status/instanceID"),
];
/// Each of v1beta1 and v1beta2 keeps the other's conditions beside its own.
const STATUSES: [&str; 3] = ["/status/v1beta2", "/status", "/status/deprecated/v1beta1"];

impl Object {
    /// The field in which a single machine of Cluster API records its instance, and the id.
    pub fn recorded_instance(&self) -> Option<(&'static str, &str)> {
        let is_single =
            matches!(self.kind, Kind::CapiMachine | Kind::AwsMachine | Kind::OpenStackMachine);
        INSTANCE_FIELDS.into_iter().filter(|_| is_single).find_map(|(field, pointer)| {
            let id = self.text_at(pointer).rsplit('/').next()?;
            (!id.is_empty()).then_some((field, id))
        })
    }

    /// Empty if there is no text at that JSON pointer.
    pub fn text_at(&self, pointer: &str) -> &str {
        at(&self.raw, pointer).as_str().unwrap_or_default()
    }

    /// Those of both versions, the newer first.
    pub fn conditions(&self) -> Vec<Condition> {
        let read = |status| read_at::<Vec<Condition>>(at(&self.raw, status), "/conditions");
        STATUSES.into_iter().flat_map(read).collect()
    }

    /// Why a controller has given up on it.
    pub fn failure_message(&self) -> Option<&str> {
        let read = |status| at(at(&self.raw, status), "/failureMessage").as_str();
        STATUSES.into_iter().filter_map(read).find(|message| !message.is_empty())
    }
}
