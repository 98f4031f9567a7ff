//! The kinds that machineguard reviews.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::names;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Read from policies, and written in reports.
#[derive(Serialize, Deserialize, JsonSchema, IntoStaticStr)]
pub enum Kind {
    Machine,
    MachineSet,
    ControlPlaneMachineSet,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Machine, Self::MachineSet, Self::ControlPlaneMachineSet];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Other groups have kinds of the same names.
    pub fn of(group: &str, name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.group() == group && kind.as_str() == name)
    }

    pub fn group(self) -> &'static str {
        names::API_GROUP
    }

    pub fn api_version(self) -> String {
        format!("{}/{}", self.group(), self.version())
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Machine => "machines",
            Self::MachineSet => "machinesets",
            Self::ControlPlaneMachineSet => "controlplanemachinesets",
        }
    }

    pub fn version(self) -> &'static str {
        match self {
            Self::Machine | Self::MachineSet => "v1beta1",
            Self::ControlPlaneMachineSet => "v1",
        }
    }

    /// The keys that lead to the Machine's `metadata` and `spec`: the object's own or its template's.
    pub fn machine_keys(self) -> &'static [&'static str] {
        match self {
            Self::Machine => &[],
            Self::MachineSet => &["spec", "template"],
            Self::ControlPlaneMachineSet => {
                &["spec", "template", "machines_v1beta1_machine_openshift_io"]
            }
        }
    }

    /// The real path of a field given relative to the Machine, such as `spec.providerID`.
    pub fn machine_field(self, field: &str) -> String {
        self.machine_keys().iter().flat_map(|key| [*key, "."]).chain([field]).collect()
    }

    /// The real path of a field given relative to the providerSpec.
    pub fn provider_field(self, field: &str) -> String {
        let separator = if field.is_empty() || field.starts_with('[') { "" } else { "." };
        self.machine_field(&format!("spec.providerSpec.value{separator}{field}"))
    }
}
