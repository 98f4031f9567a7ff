//! Commands to paste, for a Machine whose set does the replacing.

use machineguard_model::{Kind, Object, names};
use machineguard_rules::shell_word;
use serde_json::Value;

pub(super) fn kubectl(verb: &str, kind: Kind, namespace: &str, name: &str) -> String {
    // Cluster API has kinds of the same names.
    format!("kubectl {verb} {}.{} {name} -n {namespace}", kind.plural(), names::API_GROUP)
}

/// Gives the set's template `provider_spec`, unless it has it, and then deletes `old`.
pub(super) fn commands(set: &Object, provider_spec: &Value, old: &Object) -> Vec<String> {
    let namespace = &set.metadata.namespace;
    let in_place = |spec: &Value| {
        let path = set.kind.provider_field("");
        path.rsplit('.').fold(spec.clone(), |inner, key| Value::from_iter([(key, inner)]))
    };
    let patch = json_patch::diff(&in_place(set.provider_value()), &in_place(provider_spec));
    let mut commands = Vec::new();
    if !patch.is_empty() {
        let command = kubectl("patch", set.kind, namespace, set.name());
        commands.push(format!("{command} --type json -p {}", shell_word(&patch.to_string())));
    }
    let strategy = set.raw.pointer("/spec/strategy/type").and_then(Value::as_str);
    let rolls_out = set.kind == Kind::ControlPlaneMachineSet && strategy != Some("OnDelete");
    if patch.is_empty() || !rolls_out {
        commands.push(kubectl("delete", Kind::Machine, namespace, old.name()));
    }
    commands
}
