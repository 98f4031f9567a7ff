//! What a cloud says of a Machine's instance, and what its words mean.

use crate::Platform;

/// An instance to ask about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wanted {
    pub id: String,
    /// Its Machine's, which it probably has too. It only narrows a listing.
    pub name: String,
}

/// In the cloud's own words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Such as `SHUTOFF` or `terminated`. Empty if the cloud knows no such instance.
    pub word: String,
    /// Why it is in that state. Empty if the cloud does not say.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Starting,
    /// Also while it reboots, migrates or is resized, which ends without anyone's help.
    Running,
    /// It does not serve until somebody starts it: also paused, suspended, shelved or in rescue.
    Stopped,
    /// Nova's `ERROR`. EC2 terminates an instance that cannot start.
    Broken,
    /// Deleted or terminated, or about to be.
    Gone,
}

impl State {
    pub fn is_down(self) -> bool {
        !matches!(self, Self::Starting | Self::Running)
    }
}

impl Status {
    pub fn new(word: &str, reason: &str) -> Self {
        Self { word: word.to_owned(), reason: reason.to_owned() }
    }

    /// `None` for a word that settles nothing, such as Nova's `UNKNOWN`.
    pub fn state(&self, platform: Platform) -> Option<State> {
        use Platform::{Aws, OpenStack};
        Some(match (platform, self.word.as_str()) {
            (Aws, "pending") | (OpenStack, "BUILD") => State::Starting,
            (Aws, "running")
            | (
                OpenStack,
                "ACTIVE" | "REBOOT" | "HARD_REBOOT" | "PASSWORD" | "REBUILD" | "MIGRATING"
                | "RESIZE" | "VERIFY_RESIZE" | "REVERT_RESIZE",
            ) => State::Running,
            (Aws, "stopping" | "stopped")
            | (
                OpenStack,
                "SHUTOFF" | "PAUSED" | "SUSPENDED" | "SHELVED" | "SHELVED_OFFLOADED" | "RESCUE",
            ) => State::Stopped,
            (OpenStack, "ERROR") => State::Broken,
            (_, "")
            | (Aws, "shutting-down" | "terminated")
            | (OpenStack, "DELETED" | "SOFT_DELETED") => State::Gone,
            _ => return None,
        })
    }

    /// Unlike [`State::Gone`], it is false until the deletion has ended for good.
    pub fn is_destroyed(&self) -> bool {
        matches!(self.word.as_str(), "" | "terminated" | "DELETED")
    }
}
