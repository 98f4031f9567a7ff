//! Runs the built-in rules on a policy's defaults, with no object and no cloud.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use machineguard_model::facts::{Answer, Cause, Fact, FactId, Facts, Query, Unknown};
use machineguard_model::{
    Account, Action, ClusterInfo, Finding, Kind, MachineRecord, Object, Platform, Secret,
    SecretRef, names,
};
use machineguard_rules::{self as rules, Change, ReviewInput};
use serde_json::{Map, Value, json};

use crate::policy::Problem;
use crate::policy::api::MachinePolicySpec;
use crate::policy::set::with_action;

const KIND: Kind = Kind::MachineSet;

/// A default is at fault if a rule denies it whether or not an object supplies what it goes with.
pub(super) fn of(policy: &MachinePolicySpec) -> Vec<Problem> {
    let clouds = [
        ("aws", Platform::Aws, &policy.defaults.aws),
        ("openstack", Platform::OpenStack, &policy.defaults.openstack),
    ];
    let mut faults = Vec::new();
    for (key, platform, defaults) in clouds.into_iter().filter(|(.., it)| !it.is_empty()) {
        let alone = added_denials(policy, platform, json!({}), defaults);
        let completed = added_denials(policy, platform, complements(platform), defaults);
        for Finding { rule, field, message, .. } in completed {
            if let Some(within) = field.strip_prefix(&KIND.provider_field(""))
                && alone.iter().any(|it| it.rule == rule)
            {
                faults.push(Problem {
                    field: format!("spec.defaults.{key}{within}"),
                    message: format!("{rule} would deny this default: {message}"),
                });
            }
        }
    }
    faults
}

/// The fields that some other field needs, and that each object may well have its own of.
fn complements(platform: Platform) -> Value {
    match platform {
        Platform::Aws => json!({
            "capacityReservationId": "cr-00000000000000000",
            "cpuOptions": {"confidentialCompute": "Disabled"},
            "placementGroupName": "group",
            "placement": {
                "tenancy": "host",
                "host": {"affinity": "DedicatedHost", "dedicatedHost": {"id": "h-00000000"}},
            },
        }),
        Platform::OpenStack => json!({
            "rootVolume": {"sourceUUID": "image", "diskSize": 100},
            "userDataSecret": {"name": names::WORKER_USER_DATA},
        }),
    }
}

/// The denials that `spec` gets only once it has the defaults.
fn added_denials(
    policy: &MachinePolicySpec,
    platform: Platform,
    mut spec: Value,
    defaults: &Map<String, Value>,
) -> Vec<Finding> {
    let before = denials(policy, platform, &spec);
    json_patch::merge(&mut spec, &Value::Object(defaults.clone()));
    let mut after = denials(policy, platform, &spec);
    after.retain(|new| !before.iter().any(|old| old.rule == new.rule && old.field == new.field));
    after
}

fn denials(policy: &MachinePolicySpec, platform: Platform, spec: &Value) -> Vec<Finding> {
    let cluster = ClusterInfo { platform: Some(platform), ..ClusterInfo::default() };
    let raw = json!({"spec": {"template": {"spec": {"providerSpec": {"value": spec}}}}});
    let input = ReviewInput {
        object: &Object::new(KIND, raw, names::DEFAULT_NAMESPACE, &cluster),
        plans: &OnceLock::new(),
        change: Change::Create,
        cluster: &cluster,
        by_controller: false,
        is_admission: true,
        now: Timestamp::UNIX_EPOCH,
    };
    let is_denied = |finding: &Finding| {
        let listed = policy.rules.iter().filter(|rule| rule.id == finding.rule);
        let chosen = listed.map(|rule| rule.action).max();
        chosen.map_or(finding.action, |action| with_action(finding, action)) == Action::Deny
    };
    let faults = rules::evaluate(|_| true, input, &mut NoFacts).faults;
    faults.into_iter().map(|fault| fault.finding).filter(is_denied).collect()
}

struct NoFacts;

fn offline() -> Unknown {
    Unknown::new(Cause::Offline, "a policy is checked without a cloud")
}

impl Facts for NoFacts {
    fn ask(&mut self, _: &Arc<Account>, _: Query) -> (FactId, Result<Answer, Unknown>) {
        (FactId(0), Err(offline()))
    }

    fn place(&mut self, _: &Arc<Account>) -> String {
        String::new()
    }

    fn secret(&self, _: &SecretRef) -> Fact<Arc<Secret>> {
        Fact::Unknown(offline())
    }

    fn sets(&self, _: &str) -> Vec<Arc<Object>> {
        Vec::new()
    }

    fn machines(&self) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        Ok(Vec::new())
    }

    fn machines_with_instance(&self, _: &str) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        Ok(Vec::new())
    }
}
