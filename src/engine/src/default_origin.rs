//! Names the policy behind a finding about a field that the user's file may not have.

use std::sync::OnceLock;

use machineguard_model::facts::Facts;
use machineguard_model::{Finding, Object};
use machineguard_rules::{self as rules, Change, Fault, ReviewInput, Rule};
use serde_json::{Map, Value};

use crate::policy::Policies;

/// Each costs a run of the rules that have found something.
const MAX_TRIALS: usize = 16;

/// A value of an object's providerSpec that is a policy's default.
struct Given<'a> {
    policy: &'a str,
    /// Relative to the providerSpec.
    field: String,
    /// Those of the maps that lead to it. `None` for a tag.
    keys: Option<Vec<&'a str>>,
    value: &'a Value,
}

/// Validation sees an object after mutation, so a default is known only by its value.
pub(crate) fn name_policies(
    faults: &mut [Fault],
    policies: &Policies,
    input: ReviewInput<'_>,
    facts: &mut dyn Facts,
) {
    let object = input.object;
    if faults.is_empty() || !object.is_known_worker() {
        return;
    }
    let mut given = Vec::new();
    for (policy, defaults) in policies.named_defaults(object) {
        collect(policy, &[], defaults, object.provider_value(), &mut given);
    }
    let mut unexplained = Vec::new();
    for Fault { finding, .. } in faults {
        match given.iter().find(|given| given.is_subject_of(finding, object)) {
            Some(given) => given.name_in(finding),
            None => unexplained.extend(rules::find(&finding.rule).map(|rule| (rule, finding))),
        }
    }
    // A conflict is reported at one field, which may be the user's own.
    let is_new = matches!(input.change, Change::Create);
    for given in given.iter().filter(|it| is_new && it.keys.is_some()).take(MAX_TRIALS) {
        if unexplained.is_empty() {
            break;
        }
        let Some(without) = given.removed_from(input) else { continue };
        let has_found = |rule: &Rule| unexplained.iter().any(|(it, _)| it.id == rule.id);
        let input = ReviewInput { object: &without, plans: &OnceLock::new(), ..input };
        let left = rules::evaluate(has_found, input, facts);
        unexplained.retain_mut(|(rule, finding)| {
            let is_same = |it: &Finding| it.rule == rule.id && it.field == finding.field;
            let may_remain = left.faults.iter().any(|it| is_same(&it.finding))
                || left.unchecked.iter().any(|it| it.rule == rule.id);
            if !may_remain {
                given.name_in(finding);
            }
            may_remain
        });
    }
}

fn collect<'a>(
    policy: &'a str,
    parents: &[&'a str],
    defaults: &'a Map<String, Value>,
    written: &Value,
    given: &mut Vec<Given<'a>>,
) {
    for (key, value) in defaults {
        let Some(written) = written.get(key) else { continue };
        let keys = [parents, &[key.as_str()]].concat();
        match (value, written) {
            (Value::Array(tags), Value::Array(written)) if keys == ["tags"] => {
                given.extend(written.iter().enumerate().filter_map(|(index, tag)| {
                    let value = tags.iter().find(|it| *it == tag)?;
                    Some(Given { policy, field: format!("tags[{index}]"), keys: None, value })
                }));
            }
            _ if value == written => {
                given.push(Given { policy, field: keys.join("."), keys: Some(keys), value });
            }
            (Value::Object(inner), _) => collect(policy, &keys, inner, written, given),
            _ => {}
        }
    }
}

impl Given<'_> {
    fn is_subject_of(&self, finding: &Finding, object: &Object) -> bool {
        let own = object.kind.provider_field(&self.field);
        let mut found = steps(&finding.field);
        // A validation without a `field` has the flavor or image that it read as its value.
        let is_its_value = || {
            finding.field == object.kind.provider_field("")
                && !finding.value.is_empty()
                && self.value.get("id").unwrap_or(self.value).as_str() == Some(&finding.value)
        };
        steps(&own).all(|step| found.next() == Some(step)) || is_its_value()
    }

    fn name_in(&self, finding: &mut Finding) {
        finding.message += &format!(" (policy {} sets {} by default)", self.policy, self.field);
    }

    /// `None` if the rules would then ask another account.
    fn removed_from(&self, input: ReviewInput<'_>) -> Option<Object> {
        let (object, mut raw) = (input.object, input.object.raw.clone());
        let (last, parents) = self.keys.as_ref()?.split_last()?;
        let path = [object.kind.machine_keys(), &["spec", "providerSpec", "value"], parents];
        let parent = path.concat().into_iter().try_fold(&mut raw, |value, key| value.get_mut(key));
        parent?.as_object_mut()?.remove(*last);
        let without = Object::new(object.kind, raw, &object.metadata.namespace, input.cluster);
        let account = |it: &Object| it.launches.first().map(|it| it.account.clone());
        (account(&without) == account(object)).then_some(without)
    }
}

/// So that `a[b]` and `a.b` are one path.
fn steps(field: &str) -> impl Iterator<Item = &str> {
    field.split(['.', '[', ']']).filter(|step| !step.is_empty())
}
