//! Keeps our calls to one cloud service few, since its rate limit is shared with the controllers
//! that launch machines.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use machineguard_model::facts::{Cause, Unknown};
use tokio::sync::Semaphore;

/// Enough for the look-ups of one spec to go out together.
const MAX_CONCURRENT_CALLS: usize = 10;
/// Well past any admission deadline, so that a slow cloud still warms the cache.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// A failed call, with how long the service asked us to stay away.
#[derive(Debug)]
pub struct Failure {
    pub unknown: Unknown,
    pub retry_after: Option<Duration>,
}

impl From<Unknown> for Failure {
    fn from(unknown: Unknown) -> Self {
        Self { unknown, retry_after: None }
    }
}

/// Bounds the concurrency and duration of calls. After an overload or outage it pauses them, for
/// longer each time, and fails them at once meanwhile.
pub struct Gate {
    service: &'static str,
    permits: Semaphore,
    pause: Mutex<Option<Pause>>,
}

struct Pause {
    until: Instant,
    length: Duration,
    reason: Unknown,
}

impl Gate {
    pub fn new(service: &'static str) -> Self {
        Self { service, permits: Semaphore::new(MAX_CONCURRENT_CALLS), pause: Mutex::new(None) }
    }

    /// Runs one HTTP call.
    pub async fn call<T>(
        &self,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Unknown> {
        let _permit = self.permits.acquire().await;
        if let Some(reason) = self.paused(Instant::now()) {
            return Err(reason);
        }
        let timed_out = |_| {
            Err(Unknown::new(Cause::Timeout, format!("{} did not answer in time", self.service))
                .into())
        };
        let result = tokio::time::timeout(CALL_TIMEOUT, call).await.unwrap_or_else(timed_out);
        self.record(result.as_ref().err(), Instant::now());
        result.map_err(|failure| failure.unknown)
    }

    fn paused(&self, now: Instant) -> Option<Unknown> {
        let pause = self.pause.lock().unwrap_or_else(PoisonError::into_inner);
        pause.as_ref().filter(|pause| now < pause.until).map(|pause| pause.reason.clone())
    }

    fn record(&self, failure: Option<&Failure>, now: Instant) {
        let mut pause = self.pause.lock().unwrap_or_else(PoisonError::into_inner);
        // Calls that were already under way say nothing new.
        if pause.as_ref().is_some_and(|pause| now < pause.until) {
            return;
        }
        let strained = |failure: &&Failure| {
            matches!(
                failure.unknown.cause,
                Cause::Throttled | Cause::Timeout | Cause::Unavailable | Cause::Unauthenticated
            )
        };
        *pause = failure.filter(strained).map(|failure| {
            let length =
                pause.as_ref().map_or(FIRST_PAUSE, |last| (last.length * 2).min(LONGEST_PAUSE));
            let asked = failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
            Pause { until: now + length.max(asked), length, reason: failure.unknown.clone() }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(cause: Cause, retry_after: Option<Duration>) -> Failure {
        Failure { unknown: Unknown::new(cause, "test"), retry_after }
    }

    #[test]
    fn pauses_double_until_a_call_succeeds() {
        let (gate, start) = (Gate::new("test"), Instant::now());
        let at = |millis| start + Duration::from_millis(millis);
        gate.record(Some(&failure(Cause::Unavailable, None)), at(0));
        assert!(gate.paused(at(249)).is_some() && gate.paused(at(250)).is_none());
        gate.record(Some(&failure(Cause::Timeout, None)), at(250));
        assert!(gate.paused(at(749)).is_some() && gate.paused(at(750)).is_none());
        gate.record(None, at(750));
        gate.record(Some(&failure(Cause::Unavailable, None)), at(800));
        assert!(gate.paused(at(1050)).is_none());
    }

    #[test]
    fn retry_after_is_honoured_and_a_refusal_pauses_nothing() {
        let (gate, start) = (Gate::new("test"), Instant::now());
        gate.record(Some(&failure(Cause::Forbidden, None)), start);
        assert!(gate.paused(start).is_none());
        gate.record(Some(&failure(Cause::Throttled, Some(Duration::from_secs(30)))), start);
        assert_eq!(gate.paused(start + Duration::from_secs(29)).unwrap().cause, Cause::Throttled);
    }
}
