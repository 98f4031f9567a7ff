//! Remembers answers, and loads each missing one once however many requests want it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture, Shared};
use machineguard_cloud::InUse;
use machineguard_model::facts::{Answer, Cause, MAX_AGE, Query, Unknown, size_of_contents};
use machineguard_model::tenancy::{FairBudget, FairShare};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::Metrics;
use crate::connections::{Connection, Pools};
use crate::fair_cache::FairCache;

/// Roughly in bytes, of each pool.
const CAPACITY: usize = 8 << 20;
const ENTRY_WEIGHT: usize = 480;
/// A huge listing of the Machine API's cloud must still fit, or every review would load it again.
const MAX_WEIGHT: usize = 1 << 20;
/// Of each pool. The Machine API has its own to itself, and gets two thirds.
const MAX_LOADS: usize = 768;
/// Of one kind of query by one tenant. Tenants that share an account wait in one line for its
/// calls, which a flood of names must not fill.
const MAX_RUNNING_ALIKE: usize = 5;
/// Bounds a listing of many slow pages.
const LOAD_TIMEOUT: Duration = Duration::from_secs(45);
/// Long enough to absorb a burst, short enough to notice a recovery at once.
const FAILURE_AGE: Duration = Duration::from_millis(500);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub connection: u64,
    pub query: Query,
}

#[derive(Clone)]
pub(crate) struct Loaded {
    pub answer: Result<Answer, Unknown>,
    /// When the cloud was asked: the answer may be as old as this.
    pub asked: Instant,
    pub at: Instant,
}

impl Loaded {
    pub fn failed(unknown: Unknown) -> Self {
        let now = Instant::now();
        Self { answer: Err(unknown), asked: now, at: now }
    }

    fn is_current(&self, query: &Query, now: Instant) -> bool {
        let max_age = match &self.answer {
            Err(unknown) if !unknown.cause.is_lasting() => FAILURE_AGE,
            _ => query.max_age(),
        };
        now.saturating_duration_since(self.at) < max_age
    }
}

pub(crate) type Load = Shared<BoxFuture<'static, Loaded>>;

pub(crate) struct FactCache {
    facts: Pools<Mutex<FairCache<Key, Loaded>>>,
    places: Pools<FairBudget>,
    /// By tenant, connection and kind of query.
    turns: InUse<(String, u64, &'static str), Semaphore>,
    loads: Mutex<HashMap<Key, Load>>,
    /// Where the cache was made. Loads run there, so that parsing a long listing delays no request.
    runtime: Option<Handle>,
    pub metrics: Metrics,
}

impl FactCache {
    pub fn new() -> Self {
        Self {
            facts: Pools::new(|| Mutex::new(FairCache::new(MAX_AGE))),
            places: Pools::new(|| FairBudget::new(MAX_LOADS)),
            turns: InUse::default(),
            loads: Mutex::default(),
            runtime: Handle::try_current().ok(),
            metrics: Metrics::default(),
        }
    }

    pub fn get(&self, tenant: Option<&str>, key: &Key, now: Instant) -> Option<Loaded> {
        let loaded = self.facts.of(tenant).lock().get(tenant.unwrap_or_default(), key, now);
        loaded.filter(|loaded| loaded.is_current(&key.query, now))
    }

    fn insert(&self, tenant: Option<&str>, key: Key, loaded: Loaded) {
        let weight = weight(&key, &loaded);
        let weight = if tenant.is_some() { weight } else { weight.min(MAX_WEIGHT) };
        let mut facts = self.facts.of(tenant).lock();
        facts.insert(tenant.unwrap_or_default(), key, (loaded, weight), CAPACITY);
    }

    /// An answer from `since` or later, if that is given. The load is a task of its own, so that it
    /// fills the cache even when every request that wanted it has given up, or none waits for
    /// its service.
    pub fn load(
        self: &Arc<Self>,
        tenant: Option<&str>,
        connection: &Arc<Connection>,
        key: &Key,
        since: Option<Instant>,
    ) -> Load {
        let ready = |loaded| futures::future::ready(loaded).boxed().shared();
        let mut loads = self.loads.lock();
        if let Some(loaded) =
            self.get(tenant, key, Instant::now()).filter(|loaded| Some(loaded.asked) >= since)
        {
            return ready(loaded);
        }
        let load = match loads.entry(key.clone()) {
            Entry::Occupied(load) => load.get().clone(),
            Entry::Vacant(slot) => {
                let Some(place) = self.places.of(tenant).take(tenant.unwrap_or_default(), 1) else {
                    let detail = "too many look-ups are waiting for the cloud";
                    return ready(Loaded::failed(Unknown::new(Cause::Throttled, detail)));
                };
                let (tenant, connection) = (tenant.map(str::to_owned), Arc::clone(connection));
                let runtime = self.runtime.clone().unwrap_or_else(Handle::current);
                let task =
                    runtime.spawn(Arc::clone(self).fetch(tenant, connection, key.clone(), place));
                let stopped = |_| {
                    Loaded::failed(Unknown::new(
                        Cause::Unavailable,
                        "machineguard is shutting down",
                    ))
                };
                slot.insert(task.map(move |loaded| loaded.unwrap_or_else(stopped)).boxed().shared())
                    .clone()
            }
        };
        connection.silence(&key.query).map_or(load, |silence| ready(Loaded::failed(silence)))
    }

    async fn fetch(
        self: Arc<Self>,
        tenant: Option<String>,
        connection: Arc<Connection>,
        key: Key,
        _place: FairShare,
    ) -> Loaded {
        let (started, tenant) = (Instant::now(), tenant.as_deref());
        let turns = tenant.map(|tenant| {
            let alike = (tenant.to_owned(), key.connection, key.query.name());
            self.turns.get_or(alike, || Semaphore::new(MAX_RUNNING_ALIKE))
        });
        let asking = async {
            let _turn = OptionFuture::from(turns.as_deref().map(Semaphore::acquire)).await;
            AssertUnwindSafe(connection.cloud.answer(&key.query)).catch_unwind().await
        };
        let answer = match tokio::time::timeout(LOAD_TIMEOUT, asking).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_)) => Err(Unknown::new(Cause::BadResponse, "the cloud client panicked")),
            Err(_) => Err(Unknown::new(Cause::Timeout, "the cloud did not answer in time")),
        };
        self.metrics.record_load(tenant, &key.query, answer.as_ref().err(), started.elapsed());
        connection.record(&key.query, answer.as_ref().err(), started.elapsed());
        let loaded = Loaded { answer, asked: started, at: Instant::now() };
        // A failed refresh leaves the last answer to run its time.
        if loaded.answer.is_ok()
            || self.get(tenant, &key, loaded.at).is_none_or(|last| last.answer.is_err())
        {
            self.insert(tenant, key.clone(), loaded.clone());
        }
        self.loads.lock().remove(&key);
        loaded
    }
}

/// The heap holds each string with some overhead, so the contents count double.
fn weight(key: &Key, loaded: &Loaded) -> usize {
    let contents = size_of_contents(key) + loaded.answer.as_ref().map_or(0, |answer| answer.size);
    ENTRY_WEIGHT + 2 * contents
}

#[cfg(test)]
mod tests {
    use machineguard_model::aws::Zones;
    use machineguard_model::facts::Question;

    use super::*;

    fn zones(connection: u64, bytes: usize) -> (Key, Loaded) {
        let (answer, now) = (Ok(Zones.found(vec!["z".repeat(bytes)])), Instant::now());
        (Key { connection, query: Zones.into() }, Loaded { answer, asked: now, at: now })
    }

    #[test]
    fn the_cache_is_bounded_for_small_and_large_answers_and_keeps_the_latest() {
        for (count, bytes, at_most) in [(20_000, 10, 16_000), (200, 100_000, 42), (20, 9 << 20, 8)]
        {
            let cache = FactCache::new();
            for (key, loaded) in (0..count).map(|connection| zones(connection, bytes)) {
                cache.insert(None, key, loaded);
            }
            let kept = (0..count).filter(|connection| has(&cache, None, *connection)).count();
            assert!(kept <= at_most, "{kept}");
            assert!(has(&cache, None, count - 1), "{bytes}");
        }
    }

    fn has(cache: &FactCache, tenant: Option<&str>, connection: u64) -> bool {
        cache.get(tenant, &zones(connection, 0).0, Instant::now()).is_some()
    }

    #[test]
    fn a_tenants_answers_evict_neither_anothers_nor_the_machine_apis() {
        let (cache, others) = (FactCache::new(), [(None, 0), (Some("quiet"), 1)]);
        let insert = |tenant, (key, loaded)| cache.insert(tenant, key, loaded);
        others.into_iter().for_each(|(tenant, connection)| insert(tenant, zones(connection, 10)));
        (2..100).for_each(|connection| insert(Some("flood"), zones(connection, 200_000)));
        insert(Some("flood"), zones(100, 9 << 20));
        assert!(others.into_iter().all(|(tenant, connection)| has(&cache, tenant, connection)));
        assert!(![2, 100].into_iter().any(|connection| has(&cache, Some("flood"), connection)));
    }

    #[test]
    fn an_answer_is_trusted_for_a_minute() {
        let (key, loaded) = zones(0, 0);
        let after =
            |seconds| loaded.is_current(&key.query, loaded.at + Duration::from_secs(seconds));
        assert_eq!([59, 60].map(after), [true, false]);
    }
}
