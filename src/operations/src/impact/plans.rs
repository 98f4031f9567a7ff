//! The plans whose references are followed.

use machineguard_model::{Behaviour, ClusterInfo, Kind, Object, Plan, Platform};
use serde_json::{Value, json};

/// With every field that the newest release reads, since an upgrade makes it matter.
pub(super) fn of_object(object: &Object, cluster: &ClusterInfo) -> Vec<Plan> {
    let mut plans = object.plans(&ClusterInfo::default());
    for plan in &mut plans {
        if let (Plan::OpenStack(plan), None) = (plan, object.cluster_api()) {
            plan.takes_every_match = cluster.may_have(Behaviour::OpenStackTakesEveryMatch);
        }
    }
    plans
}

/// Each with its field in the policy. An invalid policy counts too, since it may be mended.
pub(super) fn of_defaults(policy_spec: &Value, cluster: &ClusterInfo) -> Vec<(String, Plan)> {
    let read = |platform: Platform| {
        let key = platform.as_str().to_lowercase();
        let mut spec = policy_spec.get("defaults")?.get(&key)?.as_object()?.clone();
        spec.insert("kind".to_owned(), platform.spec_kind().into());
        let raw = json!({"spec": {"providerSpec": {"value": spec}}});
        let machine = Object::new(Kind::Machine, raw, "", &ClusterInfo::default());
        let plan = of_object(&machine, cluster).pop()?;
        Some((format!("spec.defaults.{key}"), plan))
    };
    Platform::ALL.into_iter().filter_map(read).collect()
}
