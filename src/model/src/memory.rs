//! Accounts for the memory that other people's objects take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::Object;

/// Several times what a real object takes.
const LARGE_BYTES: usize = 256 << 10;
const MAP_NODE_BYTES: usize = 640;
const ENTRIES_PER_NODE: usize = 8;
const SMALLEST_ALLOCATION: usize = 16;

/// Roughly the bytes that `value` holds on the heap.
pub fn footprint(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + SMALLEST_ALLOCATION,
        Value::Array(items) => {
            items.capacity() * size_of::<Value>() + items.iter().map(footprint).sum::<usize>()
        }
        Value::Object(map) => {
            let entry = |(key, value): (&String, _)| key.len() + footprint(value);
            map.len().div_ceil(ENTRIES_PER_NODE) * MAP_NODE_BYTES
                + map.len() * SMALLEST_ALLOCATION
                + map.iter().map(entry).sum::<usize>()
        }
        _ => 0,
    }
}

/// The same for an object, which has a copy of its providerSpec for each launch.
pub fn object_footprint(object: &Object) -> usize {
    footprint(&object.raw) + object.launches.len().max(1) * footprint(object.provider_value())
}

/// Large objects have an allowance of their own, so that they cannot crowd out ordinary ones.
#[derive(Clone)]
pub struct Budget {
    ordinary: Arc<AtomicUsize>,
    large: Arc<AtomicUsize>,
}

/// Goes back to its budget when dropped.
pub struct Share {
    free: Arc<AtomicUsize>,
    bytes: usize,
}

impl Budget {
    pub fn of_mebibytes(ordinary: usize, large: usize) -> Self {
        let [ordinary, large] = [ordinary, large].map(|mib| Arc::new(AtomicUsize::new(mib << 20)));
        Self { ordinary, large }
    }

    pub fn take(&self, bytes: usize) -> Option<Share> {
        let free = if bytes > LARGE_BYTES { &self.large } else { &self.ordinary };
        free.try_update(Ordering::Relaxed, Ordering::Relaxed, |free| free.checked_sub(bytes))
            .ok()
            .map(|_| Share { free: Arc::clone(free), bytes })
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.free.fetch_add(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_objects_leave_room_for_ordinary_ones() {
        let budget = Budget::of_mebibytes(1, 1);
        let large = budget.take(1 << 20).unwrap();
        assert!(budget.take(LARGE_BYTES + 1).is_none());
        assert!(budget.take(LARGE_BYTES).is_some());
        drop(large);
        assert!(budget.take(1 << 20).is_some());
    }
}
