//! How a verdict differs from what a case expects. Pure.

use std::collections::BTreeSet;

use machineguard_engine::Verdict;
use machineguard_engine::policy::Policies;
use machineguard_model::facts::Cause;
use machineguard_model::machine_api::Dispatch;
use machineguard_model::{Finding, Object, View};
use machineguard_rules::{self as rules, FACT_UNKNOWN};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::manifests::policy_test::{Case, Expected};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mismatches {
    pub missing: Vec<Expected>,
    /// Each in the form that would expect it.
    pub unexpected: Vec<Expected>,
    pub unchecked: BTreeSet<Unchecked>,
    pub provider_spec: Vec<WrongValue>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unchecked {
    pub rule: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct WrongValue {
    pub field: String,
    pub expected: Value,
    pub found: Value,
}

impl Mismatches {
    /// `object` has its defaults.
    pub fn between(case: &Case, object: &Object, verdict: Verdict, policies: &Policies) -> Self {
        let unchecked = unchecked(object, &verdict, policies);
        let (mut findings, mut missing) = (verdict.findings, case.expect.clone());
        // The loose ones go last, or they could take the finding that an exact one needs.
        missing
            .sort_by_key(|it| usize::from(it.field.is_none()) + usize::from(it.message.is_none()));
        missing.retain(|expected| {
            let met = findings.iter().position(|finding| meets(finding, expected, object));
            met.map(|index| findings.remove(index)).is_none()
        });
        // An inventory need hold only what the policies read.
        findings.retain(|finding| finding.rule != FACT_UNKNOWN);
        let unexpected =
            findings.into_iter().map(|Finding { rule, action, field, message, .. }| Expected {
                rule: rule.into(),
                action,
                field: Some(field),
                message: Some(message),
            });
        let provider_spec = wrong_values("", &case.expect_provider_spec, object.provider_value());
        Self { missing, unexpected: unexpected.collect(), unchecked, provider_spec }
    }

    pub fn is_empty(&self) -> bool {
        let Self { missing, unexpected, unchecked, provider_spec } = self;
        missing.is_empty()
            && unexpected.is_empty()
            && unchecked.is_empty()
            && provider_spec.is_empty()
    }
}

fn meets(finding: &Finding, expected: &Expected, object: &Object) -> bool {
    let is_its_field = |field: &String| {
        *field == finding.field || object.kind.provider_field(field) == finding.field
    };
    finding.rule == expected.rule
        && finding.action == expected.action
        && expected.field.as_ref().is_none_or(is_its_field)
        && expected.message.as_ref().is_none_or(|part| finding.message.contains(part))
}

/// The validations, and the built-in rules that a policy names, that gave no result.
fn unchecked(object: &Object, verdict: &Verdict, policies: &Policies) -> BTreeSet<Unchecked> {
    let is_tested =
        |id: &str| rules::find(id).is_none() || policies.action_for(id, object).is_some();
    let tested = verdict.unchecked.iter().filter(|it| is_tested(&it.rule));
    let tested = tested.map(|it| Unchecked {
        rule: it.rule.to_string(),
        reason: match it.unknown.cause {
            Cause::Offline => "it needs the cloud, and the test names no inventory".to_owned(),
            _ => it.unknown.detail.to_string(),
        },
    });
    let foreign = match &object.view {
        View::MachineApi(view) => (view.dispatch == Dispatch::Unsupported)
            .then_some("the `kind` of the providerSpec is not that of AWS or OpenStack"),
        View::ClusterApi(view) => {
            view.platform.is_none().then_some("it is not for AWS or OpenStack")
        }
    };
    let foreign =
        foreign.map(|reason| Unchecked { rule: String::new(), reason: reason.to_owned() });
    tested.chain(foreign).collect()
}

/// Maps are compared by the keys that `expected` has, and anything else as a whole.
fn wrong_values(parent: &str, expected: &Map<String, Value>, found: &Value) -> Vec<WrongValue> {
    let wrong = expected.iter().flat_map(|(key, expected)| {
        let (field, found) = (format!("{parent}{key}"), found.get(key).unwrap_or(&Value::Null));
        match expected {
            Value::Object(inner) if found.is_object() => wrong_values(&(field + "."), inner, found),
            _ if expected == found => Vec::new(),
            _ => vec![WrongValue { field, expected: expected.clone(), found: found.clone() }],
        }
    });
    wrong.collect()
}
