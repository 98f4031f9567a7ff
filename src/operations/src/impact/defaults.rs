//! The providerSpec defaults of MachinePolicies, read as specs so that they are looked up alike.

use kube::api::DynamicObject;
use machineguard_model::{ClusterInfo, Kind, Object, Plan, Platform};
use serde_json::json;

/// Each with its field in the policy. An invalid policy counts too, since it may be mended.
pub(super) fn plans(policy: &DynamicObject, cluster: &ClusterInfo) -> Vec<(String, Plan)> {
    let read = |platform: Platform| {
        let key = platform.as_str().to_lowercase();
        let mut spec = policy.data.pointer("/spec/defaults")?.get(&key)?.as_object()?.clone();
        spec.insert("kind".to_owned(), platform.spec_kind().into());
        let raw = json!({"spec": {"providerSpec": {"value": spec}}});
        let plan =
            Object::new(Kind::Machine, raw, "", &ClusterInfo::default()).plans(cluster).pop()?;
        Some((format!("spec.defaults.{key}"), plan))
    };
    Platform::ALL.into_iter().filter_map(read).collect()
}
