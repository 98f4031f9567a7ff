//! Shares a limit among namespaces whose number and needs are not known in advance.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

/// A namespace may hold twice what is left for the others. So one alone gets two thirds, and
/// however much it asks for, a smaller one finds room.
const TIMES_WHAT_IS_LEFT: usize = 2;

#[derive(Clone)]
pub struct FairBudget(Arc<Mutex<Usage>>);

struct Usage {
    free: usize,
    used: HashMap<Arc<str>, usize>,
}

/// Goes back to its budget when dropped.
pub struct FairShare {
    budget: FairBudget,
    namespace: Arc<str>,
    amount: usize,
}

impl FairBudget {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Usage { free: limit, used: HashMap::new() })))
    }

    pub fn take(&self, namespace: &str, amount: usize) -> Option<FairShare> {
        let mut usage = self.0.lock();
        let left = usage.free.checked_sub(amount)?;
        let (namespace, used) = match usage.used.get_key_value(namespace) {
            Some((namespace, used)) => (Arc::clone(namespace), used + amount),
            None => (Arc::from(namespace), amount),
        };
        if used > TIMES_WHAT_IS_LEFT * left {
            return None;
        }
        usage.free = left;
        usage.used.insert(Arc::clone(&namespace), used);
        Some(FairShare { budget: self.clone(), namespace, amount })
    }
}

/// Without the other namespaces.
impl fmt::Debug for FairShare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FairShare").field("amount", &self.amount).finish_non_exhaustive()
    }
}

impl Drop for FairShare {
    fn drop(&mut self) {
        let mut usage = self.budget.0.lock();
        usage.free += self.amount;
        match usage.used.get_mut(&self.namespace) {
            Some(used) if *used > self.amount => *used -= self.amount,
            _ => drop(usage.used.remove(&self.namespace)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flood_leaves_room_for_the_next_namespace() {
        let budget = FairBudget::new(270);
        let flood = |namespace| Vec::from_iter(std::iter::from_fn(|| budget.take(namespace, 1)));
        let floods = ["a", "b", "c"].map(flood);
        assert_eq!(floods.each_ref().map(Vec::len), [180, 60, 20]);
        drop(floods);
        assert!(budget.0.lock().used.is_empty());
        assert_eq!(flood("c").len(), 180);
    }
}
