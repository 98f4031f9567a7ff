//! The MachinePolicy resource, from which its CRD is generated.

use kube::{CustomResource, CustomResourceExt};
use machineguard_model::{Action, Family, KindName, Object, Platform, Selector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wildmatch::WildMatchPattern;

pub const GROUP: &str = "machineguard.io";
pub const API_VERSION: &str = "machineguard.io/v1alpha1";
pub const KIND: &str = "MachinePolicy";

/// How machineguard treats the Machines and sets that it matches.
#[derive(Clone, Debug, Default, CustomResource, JsonSchema, Serialize, Deserialize)]
#[kube(
    group = "machineguard.io",
    version = "v1alpha1",
    kind = "MachinePolicy",
    plural = "machinepolicies",
    doc = "Rule actions, exceptions, defaults and custom rules for machineguard",
    status = "MachinePolicyStatus",
    printcolumn = r#"{"name":"Valid","type":"string","jsonPath":".status.conditions[?(@.type==\"Valid\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Valid\")].reason"}"#,
    printcolumn = r#"{"name":"Exceptions","type":"string","jsonPath":".status.conditions[?(@.type==\"ExceptionsCurrent\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MachinePolicySpec {
    /// The objects that everything in this policy applies to. Empty means all of the Machine API's.
    #[serde(default, rename = "match")]
    pub matching: Match,
    /// Other actions for built-in rules.
    #[serde(default)]
    pub rules: Vec<RuleAction>,
    /// Rules of your own.
    #[serde(default)]
    pub validations: Vec<Validation>,
    /// What to do when the cloud does not answer, or an expression fails. The default is Warn.
    pub on_unknown: Option<Action>,
    /// More users who are warned but never denied. A * matches any text.
    #[serde(default)]
    pub controllers: Vec<String>,
    #[serde(default)]
    pub exceptions: Vec<Exception>,
    /// Added to new workers where unset. Never added to the control plane.
    #[serde(default)]
    pub defaults: Defaults,
}

/// Every part that is given must match, and any entry of a list.
#[derive(Clone, Debug, Default, JsonSchema, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Match {
    /// By default MachineAPI. In a validation or an exception, by default those of the policy.
    pub families: Vec<Family>,
    pub kinds: Vec<KindName>,
    /// A * matches any text.
    pub namespaces: Vec<String>,
    /// A * matches any text. A set's name also matches the Machines that it owns, and its template.
    pub names: Vec<String>,
    /// On a Machine's labels; for a set, on its own together with its template's.
    pub selector: Selector,
    pub platforms: Vec<Platform>,
    pub roles: Vec<Role>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema, Serialize, Deserialize)]
pub enum Role {
    ControlPlane,
    Worker,
}

#[derive(Clone, Debug, JsonSchema, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleAction {
    /// From `machineguard rules`.
    pub id: String,
    pub action: Action,
}

#[derive(Clone, Debug, JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Validation {
    /// Findings have the rule id POLICY/NAME.
    pub name: String,
    /// CEL that is true for an acceptable object.
    pub expression: String,
    pub message: Option<String>,
    /// CEL that gives the message. Where it fails, `message` is used.
    pub message_expression: Option<String>,
    /// The field of the providerSpec or machineSpec to point at, such as instanceType.
    pub field: Option<String>,
    /// The default is Deny.
    pub action: Option<Action>,
    /// Narrows the policy's match.
    #[serde(default, rename = "match")]
    pub matching: Match,
}

/// Lowers a rule's findings to Audit, until it expires.
#[derive(Clone, Debug, JsonSchema, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    /// A built-in rule, POLICY/NAME, or the name of a validation of this policy.
    pub rule: String,
    /// Narrows the policy's match.
    #[serde(default, rename = "match")]
    pub matching: Match,
    pub reason: String,
    /// An RFC 3339 time, or a date, which means the start of that day in UTC.
    pub expires: String,
}

/// Parts of a providerSpec. Tags are added one by one; any other list only as a whole.
#[derive(Clone, Debug, Default, JsonSchema, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Defaults {
    pub aws: Map<String, Value>,
    pub openstack: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, JsonSchema, Serialize, Deserialize)]
#[serde(default)]
pub struct MachinePolicyStatus {
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, JsonSchema, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
    pub last_transition_time: String,
}

impl Match {
    pub(crate) fn matches(&self, object: &Object) -> bool {
        fn any<T>(wanted: &[T], test: impl Fn(&T) -> bool) -> bool {
            wanted.is_empty() || wanted.iter().any(test)
        }
        let role = if object.is_control_plane() { Role::ControlPlane } else { Role::Worker };
        let named = |pattern: &String| {
            let users = object.cluster_api().into_iter().flat_map(|view| &view.users);
            let owner = object.owner().map(|(_, owner)| owner);
            let mut names =
                [object.name()].into_iter().chain(owner).chain(users.map(|it| &*it.name));
            names.any(|name| matches_pattern(pattern, name))
        };
        let labels = || {
            let mut labels = object.metadata.labels.clone();
            labels.extend(object.machine_metadata().labels.clone());
            labels
        };
        any(&self.families, |family| *family == object.kind.family())
            && any(&self.kinds, |kind| *kind == object.kind)
            && any(&self.namespaces, |it| matches_pattern(it, &object.metadata.namespace))
            && any(&self.names, named)
            && any(&self.platforms, |platform| Some(*platform) == object.platform())
            && any(&self.roles, |wanted| *wanted == role)
            && (self.selector.is_empty() || self.selector.matches(&labels()))
    }
}

/// Each `*` matches any text. No other character is special, but for the NUL that no name has.
pub(crate) fn matches_pattern(pattern: &str, name: &str) -> bool {
    pattern == name
        || (pattern.contains('*') && WildMatchPattern::<'*', '\0'>::new(pattern).matches(name))
}

/// The keys whose value is an [`Action`].
pub(crate) const ACTION_KEYS: [&str; 2] = ["action", "onUnknown"];

/// The CustomResourceDefinition.
pub fn crd() -> Value {
    let mut crd = serde_json::to_value(MachinePolicy::crd()).unwrap_or_default();
    if let Some(spec) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec") {
        keep_unknown_fields(spec);
    }
    drop_defaults(&mut crd);
    crd
}

/// They would add to what users wrote, and some builds of Kubernetes 1.20 refuse `default: ""`.
fn drop_defaults(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.remove("default");
            map.values_mut().for_each(drop_defaults);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_defaults),
        _ => {}
    }
}

/// The API server would drop a misspelt `match` unseen, leaving a policy that matches everything.
fn keep_unknown_fields(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    if schema.contains_key("properties")
        || schema.get("additionalProperties").is_some_and(Value::is_boolean)
    {
        schema.remove("additionalProperties");
        schema.insert("x-kubernetes-preserve-unknown-fields".to_owned(), true.into());
    }
    schema.get_mut("items").into_iter().for_each(keep_unknown_fields);
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (key, property) in properties.into_iter().flatten() {
        if ACTION_KEYS.contains(&key.as_str()) {
            // Untyped, so that an unquoted `Off`, which arrives as `false`, reaches us.
            let about = property.get("description").and_then(Value::as_str).unwrap_or_default();
            let description = format!("Deny, Warn, Audit or Off. {about}");
            *property = json!({"description": description.trim_end(), "x-kubernetes-preserve-unknown-fields": true});
        }
        keep_unknown_fields(property);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_schema_has_no_default() {
        assert!(!super::crd().to_string().contains(r#""default":"#));
    }
}
