//! Accounts for the memory that other people's objects take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::cluster_api::{Body, Referent};
use crate::{Kind, Object};

const MIB: usize = 1 << 20;

// Every limit on what a server holds. A test keeps their sum within half of the chart's limit.
pub const CA_BUNDLES: Limit = Limit::of_mebibytes(1, 2);
pub const SECRETS: Limit = Limit::of_mebibytes(4, 4);
pub const SETS: Limit = Limit::of_mebibytes(40, 8);
pub const MACHINES: Limit = Limit::of_mebibytes(14, 1);
pub const POLICIES: Limit = Limit::of_mebibytes(8, 26);
pub const WAITING_REVIEWS: Limit = Limit::of_mebibytes(40, 16);
pub const TENANT_OBJECT_BYTES: usize = 54 * MIB;
pub const TENANT_SECRET_BYTES: usize = 6 * MIB;
/// Each has a connection of its own.
pub const TENANT_SECRET_WATCHES: usize = 64;
pub const BODY_BYTES_IN_FLIGHT: usize = 24 * MIB;
pub const UNSENT_REPLY_BYTES: usize = 4 * MIB;
pub const CONNECTIONS_PER_PORT: usize = 1024;
pub const CONNECTION_BUFFER_BYTES: usize = 16 << 10;

/// What the reconciler holds for one audit of the tenants. It has no reviews to keep room for.
pub const AUDITED_TENANT_BYTES: usize = 256 * MIB;

/// Measured: about 90 for a list such as `[1,1,1]` or for macros, and 33 for a usual expression.
const COMPILED_BYTES_PER_BYTE: usize = 100;
/// Several times what a real object takes.
const LARGE_BYTES: usize = 256 << 10;
const MAP_NODE_BYTES: usize = 640;
/// What takes a node's place in a typed view.
const STRUCT_BYTES: usize = 128;
/// A referent, its names, and its places in the indexes.
const REFERENT_BYTES: usize = 1024;
const ENTRIES_PER_NODE: usize = 8;
const SMALLEST_ALLOCATION: usize = 16;

/// Roughly the bytes that `value` holds on the heap.
pub fn footprint(value: &Value) -> usize {
    measure(value, MAP_NODE_BYTES)
}

fn measure(value: &Value, node_bytes: usize) -> usize {
    let footprint = |value| measure(value, node_bytes);
    match value {
        Value::String(text) => text.len() + SMALLEST_ALLOCATION,
        Value::Array(items) => {
            items.capacity() * size_of::<Value>() + items.iter().map(footprint).sum::<usize>()
        }
        Value::Object(map) => {
            let entry = |(key, value): (&String, _)| key.len() + footprint(value);
            map.len().div_ceil(ENTRIES_PER_NODE) * node_bytes
                + map.len() * SMALLEST_ALLOCATION
                + map.iter().map(entry).sum::<usize>()
        }
        _ => 0,
    }
}

/// The same for an object, which has a copy of its providerSpec for each launch.
pub fn object_footprint(object: &Object) -> usize {
    let launch = measure(object.provider_value(), STRUCT_BYTES);
    footprint(&object.raw) + object.launches.len().max(1) * launch
}

/// The same for what is kept of `raw` to follow links through it.
pub fn referent_footprint(referent: &Referent, raw: &Value) -> usize {
    let part = |pointer| raw.pointer(pointer).map_or(0, |part| measure(part, STRUCT_BYTES));
    let body = match &referent.body {
        Body::Machines(it) => {
            let link = &it.infrastructure;
            // The index of users has copies of the link's name.
            let texts = [&it.cluster_name, &it.version, &it.failure_domain, &link.kind];
            2 * link.name.len() + texts.into_iter().map(String::len).sum::<usize>()
        }
        Body::Namespace(_) => part("/metadata/labels"),
        _ if referent.kind() == Kind::HostedCluster => part("/spec/platform") + REFERENT_BYTES,
        _ if referent.kind().is_reviewed() => part("/spec"),
        _ => part("/spec") + part("/status").saturating_sub(part("/status/conditions")),
    };
    REFERENT_BYTES + referent.provider_id.len() + body
}

/// The same for a MachinePolicy, stored and compiled.
pub fn policy_footprint(policy: &Value) -> usize {
    let validations = policy.pointer("/spec/validations").and_then(Value::as_array);
    let expressions = validations.into_iter().flatten().flat_map(|validation| {
        ["expression", "messageExpression"].map(|key| validation.get(key).and_then(Value::as_str))
    });
    2 * footprint(policy)
        + COMPILED_BYTES_PER_BYTE * expressions.flatten().map(str::len).sum::<usize>()
}

/// In bytes. Large objects have their own, so that they cannot crowd out ordinary ones.
#[derive(Clone, Copy)]
pub struct Limit {
    pub ordinary: usize,
    pub large: usize,
}

impl Limit {
    const fn of_mebibytes(ordinary: usize, large: usize) -> Self {
        Self { ordinary: ordinary * MIB, large: large * MIB }
    }
}

/// What is left of a limit.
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
    pub fn new(Limit { ordinary, large }: Limit) -> Self {
        Self { ordinary: Arc::new(ordinary.into()), large: Arc::new(large.into()) }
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
    fn all_limits_together_are_within_half_of_the_charts() {
        let values = include_str!("../../../charts/machineguard/values.yaml");
        let limits = values.split("limits:").skip(1).map(|rest| {
            let (_, memory) = rest.split_once("memory: ").unwrap();
            memory.split_once("Mi").unwrap().0.parse::<usize>().unwrap() * MIB
        });
        let idle_process = 32 * MIB;
        let budgets = [CA_BUNDLES, SECRETS, SETS, MACHINES, POLICIES, WAITING_REVIEWS];
        let held = budgets.iter().map(|limit| limit.ordinary + limit.large).sum::<usize>();
        let buffers = 2 * CONNECTIONS_PER_PORT * CONNECTION_BUFFER_BYTES;
        let tenants =
            TENANT_OBJECT_BYTES + TENANT_SECRET_BYTES + TENANT_SECRET_WATCHES * (64 << 10);
        let in_flight = buffers + BODY_BYTES_IN_FLIGHT + UNSENT_REPLY_BYTES;
        let total = idle_process + held + tenants + in_flight;
        assert!(total <= limits.min().unwrap() / 2, "{} MiB", total / MIB);
    }

    #[test]
    fn large_objects_leave_room_for_ordinary_ones() {
        let budget = Budget::new(Limit::of_mebibytes(1, 1));
        let large = budget.take(1 << 20).unwrap();
        assert!(budget.take(LARGE_BYTES + 1).is_none());
        assert!(budget.take(LARGE_BYTES).is_some());
        drop(large);
        assert!(budget.take(1 << 20).is_some());
    }
}
