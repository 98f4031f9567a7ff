//! The plans whose references are followed.

use kube::api::DynamicObject;
use machineguard_model::machine_api::Launch;
use machineguard_model::{Behaviour, ClusterInfo, Kind, Object, Plan, Platform};
use serde_json::json;

/// With every field that the newest release reads, since an upgrade makes it matter.
pub(super) fn widest_plan(launch: &Launch, object: &Object, cluster: &ClusterInfo) -> Plan {
    let mut plan = launch.plan(object, &ClusterInfo::default());
    if let Plan::OpenStack(plan) = &mut plan {
        plan.takes_every_match = cluster.may_have(Behaviour::OpenStackTakesEveryMatch);
    }
    plan
}

/// Each with its field in the policy. An invalid policy counts too, since it may be mended.
pub(super) fn of_defaults(policy: &DynamicObject, cluster: &ClusterInfo) -> Vec<(String, Plan)> {
    let read = |platform: Platform| {
        let key = platform.as_str().to_lowercase();
        let mut spec = policy.data.pointer("/spec/defaults")?.get(&key)?.as_object()?.clone();
        spec.insert("kind".to_owned(), platform.spec_kind().into());
        let raw = json!({"spec": {"providerSpec": {"value": spec}}});
        let machine = Object::new(Kind::Machine, raw, "", &ClusterInfo::default());
        let plan = widest_plan(machine.view.launches.first()?, &machine, cluster);
        Some((format!("spec.defaults.{key}"), plan))
    };
    Platform::ALL.into_iter().filter_map(read).collect()
}
