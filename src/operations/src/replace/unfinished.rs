//! Why a replacement ended early.

use machineguard_model::Object;

use super::{ClusterState, control_plane, machine};

#[derive(Debug, thiserror::Error)]
pub enum Unfinished {
    #[error(
        "the successor {name} failed: {reason}. The old Machine is untouched. Mend the cause, \
         delete the successor, and run this command again. {advice}"
    )]
    SuccessorFailed { name: String, reason: String, advice: String },
    #[error(
        "the successor {0} was deleted. The old Machine is untouched. Run this command again once \
         the successor is gone"
    )]
    SuccessorDeleted(String),
    #[error(
        "{0} has just been created, by another run or by a request that got no reply. Run this command again to follow it"
    )]
    AlreadyCreated(String),
    #[error(
        "timed out: {0}. Run this command again to resume; `machineguard why MACHINE` says what \
         holds a Machine"
    )]
    TimedOut(String),
    #[error("the API server refused: {0}")]
    Refused(String),
    #[error("the plan cannot run")]
    Blocked,
}

impl Unfinished {
    /// For a successor that will never run.
    pub(super) fn if_failed(
        state: &ClusterState,
        old: &Object,
        successor: &Object,
    ) -> Option<Self> {
        let name = successor.name().to_owned();
        if successor.is_deleting() {
            return Some(Self::SuccessorDeleted(name));
        }
        let reason = machine::failure(successor)?.to_owned();
        let advice = control_plane::rollback_advice(state, old, successor);
        Some(Self::SuccessorFailed { name, reason, advice })
    }
}
