//! What holds a Machine that is stuck provisioning or deleting.

mod causes;
mod drain;
mod evidence;
mod location;
mod records;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use machineguard_engine::{Engine, WaitLimit};
use machineguard_model::Object;
use serde::Serialize;
use tokio::sync::OnceCell;

pub use causes::Cause;
pub use drain::{NodePod, pods_to_evict};
pub use evidence::instance_exists;
pub use location::{LOCATION_ANNOTATION, confirm_absence, recorded_location};
pub use records::{InstanceRecords, SHARED_REASON, Shared};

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
        match machine.view.status.phase.as_str() {
            _ if machine.is_deleting() => Some(Self::Deleting),
            "Failed" => Some(Self::Failed),
            "Running" => None,
            _ => machine.view.status.node_ref.is_none().then_some(Self::Provisioning),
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

type RecordListing = OnceCell<Result<InstanceRecords, String>>;

/// Reads the cluster and the cloud, and changes neither. Its diagnoses share what they read.
pub struct Diagnoser<'a> {
    client: &'a Client,
    engine: &'a Engine,
    wait_limit: WaitLimit,
    inspect_pods: bool,
    /// By namespace.
    records: Mutex<HashMap<String, Arc<RecordListing>>>,
}

impl<'a> Diagnoser<'a> {
    pub fn new(client: &'a Client, engine: &'a Engine, wait_limit: WaitLimit) -> Self {
        Self { client, engine, wait_limit, inspect_pods: true, records: Mutex::default() }
    }

    /// Without pods and their budgets, a drain is explained only by what the controller recorded.
    #[must_use]
    pub fn inspecting_pods(self, inspect_pods: bool) -> Self {
        Self { inspect_pods, ..self }
    }

    /// What cannot be read is listed as such.
    pub async fn diagnose(&self, machine: &Object) -> Vec<Cause> {
        causes::of(machine, &self.gather(machine).await)
    }
}
