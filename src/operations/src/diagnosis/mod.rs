//! What holds a Machine that is stuck provisioning or deleting.

mod causes;
mod drain;
mod evidence;

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use machineguard_engine::{Engine, Patience};
use machineguard_model::Object;
use serde::Serialize;

pub use causes::Cause;
pub use drain::must_be_evicted;
pub use evidence::instance_exists;

/// Where a Machine is on its way, unless it is running.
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
        match machine.status.phase.as_str() {
            _ if machine.is_deleting() => Some(Self::Deleting),
            "Failed" => Some(Self::Failed),
            "Running" => None,
            _ => machine.status.node_ref.is_none().then_some(Self::Provisioning),
        }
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

/// Whether `limit` has passed since the Machine was deleted or, if it was not, created.
pub fn is_overdue(machine: &Object, limit: Duration, now: Timestamp) -> bool {
    let metadata = &machine.metadata;
    let since = if machine.is_deleting() {
        &metadata.deletion_timestamp
    } else {
        &metadata.creation_timestamp
    };
    let waited = since.parse().ok().map(|since| now.duration_since(since));
    waited.and_then(|waited| Duration::try_from(waited).ok()).is_some_and(|waited| waited >= limit)
}

/// Reads the cluster and the cloud, and changes neither. What cannot be read is listed as such.
pub async fn diagnose(
    client: &Client,
    engine: &Engine,
    machine: &Object,
    patience: Patience,
) -> Vec<Cause> {
    causes::of(machine, &evidence::gather(client, engine, machine, patience).await)
}
