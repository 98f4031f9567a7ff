//! What is kept of each kind of object, and the bytes that it takes. Pure.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use kube::api::DynamicObject;
use machineguard_model::bounded::omitted_field;
use machineguard_model::memory::{object_footprint, policy_footprint};
use machineguard_model::openstack::user_data;
use machineguard_model::{ClusterInfo, Kind, MachineRecord, Object, Secret, names};
use parking_lot::Mutex;
use serde_json::Value;

/// For the fixed part of a record, and its place in the watch cache.
const RECORD_BYTES: usize = 1024;
/// For one entry of a map of strings, beside its text.
const ENTRY_BYTES: usize = 128;

/// A set, as read under the latest description of the cluster that was asked for.
pub(crate) struct StoredSet(Mutex<(Arc<ClusterInfo>, Arc<Object>)>);

impl StoredSet {
    pub fn under(&self, cluster: &Arc<ClusterInfo>) -> Arc<Object> {
        let (read_under, set) = &mut *self.0.lock();
        if !Arc::ptr_eq(read_under, cluster) {
            *read_under = Arc::clone(cluster);
            *set = Arc::new(read(set.kind, set.raw.clone(), cluster));
        }
        Arc::clone(set)
    }
}

fn read(kind: Kind, stored: Value, cluster: &ClusterInfo) -> Object {
    Object::new(kind, stored, names::DEFAULT_NAMESPACE, cluster)
}

pub(crate) fn set(kind: Kind, stored: Value) -> Option<(Arc<StoredSet>, usize)> {
    let cluster = Arc::default();
    let set = read(kind, stored, &cluster);
    let bytes = object_footprint(&set);
    Some((Arc::new(StoredSet(Mutex::new((cluster, Arc::new(set))))), bytes))
}

pub(crate) fn machine(mut stored: Value) -> Option<(Arc<MachineRecord>, usize)> {
    // Decoding it would be most of the work.
    let spec = stored.pointer_mut("/spec/providerSpec").map(Value::take).unwrap_or_default();
    let machine = read(Kind::Machine, stored, &ClusterInfo::default());
    let record =
        MachineRecord::with_provider_value(&machine, spec.get("value").unwrap_or(&Value::Null));
    let labels = record.labels.iter().map(|(key, value)| key.len() + value.len() + ENTRY_BYTES);
    let ids = [&record.bound_instance_id, &record.annotated_server_id].into_iter().flatten();
    let owner = record.controller.iter().flat_map(|owner| [&owner.kind, &owner.name]);
    let texts = ids.chain(owner).chain(&record.defaulted_values);
    let bytes = RECORD_BYTES + labels.chain(texts.map(String::len)).sum::<usize>();
    Some((Arc::new(record), bytes))
}

/// Keeps every key, but only the values that a cloud client reads. TLS keys go, and so does
/// user data once it is judged.
pub(crate) fn credentials_only(secret: Value) -> Option<(Arc<Secret>, usize)> {
    if omitted_field(&secret).is_some() {
        return None;
    }
    let is_wanted = |key: &str| {
        matches!(key, "credentials" | "clouds.yaml" | "cacert")
            || matches!(key, "AccessKeyID" | "SecretAccessKey" | "SessionToken")
            || key.starts_with("aws_")
    };
    let read = |(key, value): (&String, &Value)| {
        let is_read = is_wanted(key) || user_data::KEYS.contains(&key.as_str());
        let encoded = value.as_str().filter(|_| is_read).unwrap_or_default();
        (key.clone(), STANDARD.decode(encoded).unwrap_or_default())
    };
    let entries = || secret.get("data").and_then(Value::as_object).into_iter().flatten();
    let kept = entries().map(read).collect::<Secret>().without_values(&user_data::KEYS);
    let bytes =
        entries().map(|(key, _)| key.len() + kept.get(key).map_or(0, <[u8]>::len) + ENTRY_BYTES);
    let bytes = RECORD_BYTES + bytes.sum::<usize>();
    Some((Arc::new(kept), bytes))
}

pub(crate) fn ca_bundle(config_map: Value) -> Option<(Option<Arc<str>>, usize)> {
    let pem = config_map.pointer("/data/ca-bundle.pem").and_then(Value::as_str);
    Some((pem.filter(|pem| !pem.trim().is_empty()).map(Arc::from), pem.map_or(0, str::len)))
}

pub(crate) fn policy(stored: Value) -> Option<(Arc<DynamicObject>, usize)> {
    // Half a policy could deny what its exceptions admit.
    if omitted_field(&stored).is_some() {
        return None;
    }
    let bytes = policy_footprint(&stored);
    Some((Arc::new(serde_json::from_value(stored).ok()?), bytes))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn user_data_is_judged_and_not_kept() {
        let data = json!({"data": {"userData": STANDARD.encode("{{ .Nope }}")}});
        let (secret, _) = credentials_only(data).unwrap();
        assert!(secret.has("userData") && secret.user_data_flaw().is_some());
        assert_eq!(secret.get("userData"), None);
    }
}
