//! How long work outside admission waits for the cloud.

use std::time::{Duration, Instant};

use machineguard_engine::WaitLimit;

/// For one object.
pub const CLOUD_TIMEOUT: Duration = Duration::from_secs(20);

/// For reviews that share their facts, none of which is older than this call.
pub fn facts_from_now() -> WaitLimit {
    WaitLimit::Batch { since: Instant::now(), timeout: CLOUD_TIMEOUT }
}
