//! How long ago something happened, by an object's timestamps. Pure.

use std::time::Duration;

use jiff::Timestamp;
use machineguard_model::Object;

/// Zero if the other clock is ahead of ours.
pub fn elapsed(since: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(since).try_into().unwrap_or_default()
}

/// Whether less than `limit` has passed since `time`, which another clock may have put in the future.
pub fn is_recent(time: Timestamp, limit: Duration, now: Timestamp) -> bool {
    now.duration_since(time).as_secs_f64() < limit.as_secs_f64()
}

/// Whether `limit` has passed since the Machine was deleted or, if it was not, created.
pub fn is_overdue(machine: &Object, limit: Duration, now: Timestamp) -> bool {
    let since = if machine.is_deleting() {
        &machine.metadata.deletion_timestamp
    } else {
        &machine.metadata.creation_timestamp
    };
    since.parse().is_ok_and(|since| !is_recent(since, limit, now))
}
