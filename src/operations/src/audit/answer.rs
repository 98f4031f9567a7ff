//! Whether a new Machine would launch, and which objects decide that for a master.

use machineguard_model::Kind;
use serde::Serialize;

/// From the best answer to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Yes,
    /// Every check passed, except those that a healthy cluster may never be able to make.
    Probably,
    Unknown,
    No,
}

impl Answer {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Yes => "yes",
            Self::Probably => "probably",
            Self::Unknown => "unknown",
            Self::No => "no",
        }
    }
}

/// The kind whose worst answer is that for a new master. An active ControlPlaneMachineSet builds
/// one from its template, and a person from the old master's spec.
pub fn source_of_masters(may_have_active_set: bool) -> Kind {
    if may_have_active_set { Kind::ControlPlaneMachineSet } else { Kind::Machine }
}
