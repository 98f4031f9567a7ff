//! Creations that Nova may still be working on.
//!
//! Nova has no client token, and a request that timed out can take effect after we looked for its
//! result. So the same creation is not asked for again until that result shows or time runs out.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

/// Nova's own internal calls give up after a minute.
const MAX_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub struct InFlight(Mutex<HashMap<String, Instant>>);

impl InFlight {
    /// Whether the caller may send the request. If so, it is in flight from `now`.
    pub fn begin(&self, key: &str, now: Instant) -> bool {
        let mut sent = self.recent(now);
        !sent.contains_key(key) && sent.insert(key.to_owned(), now).is_none()
    }

    pub fn holds(&self, key: &str, now: Instant) -> bool {
        self.recent(now).contains_key(key)
    }

    /// The result has shown, or Nova refused.
    pub fn settle(&self, key: &str) {
        self.recent(Instant::now()).remove(key);
    }

    fn recent(&self, now: Instant) -> MutexGuard<'_, HashMap<String, Instant>> {
        let mut sent = self.0.lock();
        sent.retain(|_, at| now.duration_since(*at) < MAX_WAIT);
        sent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_repeated_only_once_settled_or_overdue() {
        let (in_flight, now) = (InFlight::default(), Instant::now());
        assert!(in_flight.begin("a", now) && in_flight.begin("b", now));
        assert!(!in_flight.begin("a", now + MAX_WAIT / 2));
        in_flight.settle("b");
        assert!(!in_flight.holds("b", now));
        assert!(in_flight.begin("a", now + MAX_WAIT));
    }
}
