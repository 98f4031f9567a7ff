//! How long work outside admission waits for the cloud.

use std::time::{Duration, Instant};

use machineguard_engine::WaitLimit;
use machineguard_model::facts::{Cause, Unknown};

/// For one object.
pub const CLOUD_TIMEOUT: Duration = Duration::from_secs(20);

/// For reviews that share their facts, none of which is older than this call.
pub fn facts_from_now() -> WaitLimit {
    WaitLimit::Batch { since: Instant::now(), timeout: CLOUD_TIMEOUT }
}

pub(crate) async fn in_time<T>(
    limit: Duration,
    call: impl Future<Output = T>,
) -> Result<T, Unknown> {
    let answer = tokio::time::timeout(limit, call).await;
    answer.map_err(|_| Unknown::new(Cause::Timeout, "the cloud did not answer in time"))
}
