//! A cache that makes room at the cost of the tenant who uses most of it.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// A use sooner than this after the last is not recorded, which would take longer than the look-up.
const USE_RESOLUTION: Duration = Duration::from_millis(100);

/// An entry counts against each tenant that has used it, and stays while any of them keeps it.
pub(crate) struct FairCache<K, V> {
    entries: HashMap<Arc<K>, Entry<V>>,
    tenants: HashMap<Arc<str>, Usage<K>>,
    weight: usize,
    /// Counts uses, and so orders them.
    clock: u64,
    max_idle: Duration,
    swept: Instant,
}

struct Entry<V> {
    value: V,
    weight: usize,
    /// With the last use of each.
    users: Vec<(Arc<str>, u64, Instant)>,
}

struct Usage<K> {
    weight: usize,
    by_last_use: BTreeMap<u64, (Arc<K>, Instant)>,
}

impl<K: Eq + Hash, V: Clone> FairCache<K, V> {
    pub fn new(max_idle: Duration) -> Self {
        let (entries, tenants) = Default::default();
        Self { entries, tenants, weight: 0, clock: 0, max_idle, swept: Instant::now() }
    }

    pub fn get(&mut self, tenant: &str, key: &K, now: Instant) -> Option<V> {
        self.sweep(now);
        self.clock += 1;
        let entry = self.entries.get_mut(key)?;
        let (value, weight) = (entry.value.clone(), entry.weight);
        if let Some((_, last_use, at)) = entry.users.iter_mut().find(|it| *it.0 == *tenant) {
            if now >= *at + USE_RESOLUTION {
                let uses = &mut self.tenants.get_mut(tenant)?.by_last_use;
                let (key, _) = uses.remove(last_use)?;
                (*last_use, *at) = (self.clock, now);
                uses.insert(self.clock, (key, now));
            }
            return Some(value);
        }
        let tenant = Arc::<str>::from(tenant);
        entry.users.push((Arc::clone(&tenant), self.clock, now));
        let key = Arc::clone(self.entries.get_key_value(key)?.0);
        let new = || Usage { weight: 0, by_last_use: BTreeMap::new() };
        let usage = self.tenants.entry(tenant).or_insert_with(new);
        usage.weight += weight;
        usage.by_last_use.insert(self.clock, (key, now));
        Some(value)
    }

    /// Replaces the value for all of its users, and then evicts down to `capacity`.
    pub fn insert(&mut self, tenant: &str, key: K, (value, weight): (V, usize), capacity: usize) {
        let (key, now) = (Arc::new(key), Instant::now());
        let last = self.entries.remove(&key);
        let (users, last_weight) = last.map(|last| (last.users, last.weight)).unwrap_or_default();
        for (user, ..) in &users {
            if let Some(usage) = self.tenants.get_mut(user) {
                usage.weight = usage.weight + weight - last_weight;
            }
        }
        self.weight = self.weight + weight - last_weight;
        self.entries.insert(Arc::clone(&key), Entry { value, weight, users });
        self.get(tenant, &key, now);
        while self.weight > capacity
            && let Some(heaviest) = self.heaviest()
        {
            self.release_oldest(&heaviest);
        }
    }

    /// Of equals, the one with the oldest entry.
    fn heaviest(&self) -> Option<Arc<str>> {
        let oldest = |usage: &Usage<K>| usage.by_last_use.keys().next().copied();
        let all = self.tenants.iter();
        all.max_by_key(|(_, usage)| (usage.weight, std::cmp::Reverse(oldest(usage))))
            .map(|(tenant, _)| Arc::clone(tenant))
    }

    fn release_oldest(&mut self, tenant: &str) {
        let Some(usage) = self.tenants.get_mut(tenant) else { return };
        if let Some((_, (key, _))) = usage.by_last_use.pop_first()
            && let Some(entry) = self.entries.get_mut(&key)
        {
            usage.weight -= entry.weight;
            entry.users.retain(|(user, ..)| **user != *tenant);
            if entry.users.is_empty() {
                self.weight -= entry.weight;
                self.entries.remove(&key);
            }
        }
        if usage.by_last_use.is_empty() {
            self.tenants.remove(tenant);
        }
    }

    fn sweep(&mut self, now: Instant) {
        if now.saturating_duration_since(self.swept) < SWEEP_INTERVAL {
            return;
        }
        self.swept = now;
        let max_idle = self.max_idle;
        let has_idle = |usage: &Usage<K>| {
            let oldest = usage.by_last_use.values().next();
            oldest.is_some_and(|(_, used)| now.saturating_duration_since(*used) > max_idle)
        };
        let idle = self.tenants.iter().filter(|(_, usage)| has_idle(usage));
        for tenant in Vec::from_iter(idle.map(|(tenant, _)| Arc::clone(tenant))) {
            while self.tenants.get(&tenant).is_some_and(has_idle) {
                self.release_oldest(&tenant);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAX_IDLE: Duration = Duration::from_secs(60);

    fn fill(cache: &mut FairCache<u32, ()>, tenant: &str, keys: impl IntoIterator<Item = u32>) {
        keys.into_iter().for_each(|key| cache.insert(tenant, key, ((), 1), 10));
    }

    fn kept(cache: &FairCache<u32, ()>) -> Vec<u32> {
        let mut keys = Vec::from_iter(cache.entries.keys().map(|key| **key));
        keys.sort_unstable();
        keys
    }

    #[test]
    fn a_flood_evicts_only_its_own_and_gives_way_to_a_newcomer() {
        let mut cache = FairCache::new(MAX_IDLE);
        fill(&mut cache, "quiet", 0..3);
        fill(&mut cache, "flood", 100..1000);
        assert_eq!(kept(&cache), [0, 1, 2, 993, 994, 995, 996, 997, 998, 999]);
        fill(&mut cache, "new", 10..13);
        assert_eq!(kept(&cache), [0, 1, 2, 10, 11, 12, 996, 997, 998, 999]);
    }

    #[test]
    fn an_entry_outlives_the_tenant_that_loaded_it_if_another_uses_it() {
        let mut cache = FairCache::new(MAX_IDLE);
        fill(&mut cache, "flood", [1, 2]);
        cache.get("quiet", &1, Instant::now()).unwrap();
        fill(&mut cache, "flood", [1].into_iter().chain(100..200));
        assert_eq!(kept(&cache)[..2], [1, 191]);
    }

    #[test]
    fn the_least_recently_used_goes_first() {
        let mut cache = FairCache::new(MAX_IDLE);
        fill(&mut cache, "", 0..10);
        cache.get("", &0, Instant::now() + USE_RESOLUTION).unwrap();
        cache.insert("", 9, ((), 3), 10);
        assert_eq!(kept(&cache), [0, 3, 4, 5, 6, 7, 8, 9]);
    }

    #[test]
    fn idle_entries_leave_nothing_behind() {
        let mut cache = FairCache::new(MAX_IDLE);
        fill(&mut cache, "a", 0..5);
        cache.insert("b", 4, ((), 4), 10);
        assert_eq!(cache.get("a", &0, Instant::now() + 2 * MAX_IDLE), None);
        assert_eq!((cache.weight, cache.entries.len(), cache.tenants.len()), (0, 0, 0));
    }
}
