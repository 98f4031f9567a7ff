//! What `kubectl apply` would make of a stored object. Pure.

use serde_json::{Map, Value, json};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The metadata that only the API server writes.
const SERVER_MANAGED: [&str; 6] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "managedFields",
];

/// A three-way merge: maps merge, lists are replaced, and a field goes only if it is set to null,
/// or was in the `last` manifest and is not in this one.
pub fn applied(stored: &Value, last: &Value, manifest: &Value) -> Value {
    let mut manifest = writable(manifest.clone());
    // kubectl always sends annotations, since it adds its own.
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut)
        && metadata.get("annotations").is_none_or(Value::is_null)
    {
        metadata.insert("annotations".to_owned(), Map::new().into());
    }
    let mut result = stored.clone();
    merge(&mut result, &writable(last.clone()), &manifest);
    result
}

/// The fields that the last apply set. kubectl notes them in an annotation. For Helm and for
/// server-side apply, the API server's record of who owns each field tells.
pub fn last_applied(stored: &Value, managed_fields: &Value) -> Value {
    let mut last = stored
        .pointer("/metadata/annotations")
        .and_then(|annotations| annotations.get(LAST_APPLIED)?.as_str())
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    let appliers = managed_fields.as_array().into_iter().flatten().filter_map(|entry| {
        let text = |key| entry.get(key).and_then(Value::as_str).unwrap_or_default();
        let applies = text("operation") == "Apply" || text("manager").contains("helm");
        entry.pointer("/fieldsV1/f:spec").filter(|_| applies && text("subresource").is_empty())
    });
    // Another tool may apply a field or two, such as the replicas.
    if let Some(owned) = appliers.max_by_key(|owned| owned.to_string().len()) {
        // Not the metadata, to which such tools add marks that no manifest shows.
        add_owned(&mut last, &json!({"f:spec": owned}));
    }
    last
}

/// `owned` writes a key as `f:key`.
fn add_owned(fields: &mut Value, owned: &Value) {
    for (key, inner) in owned.as_object().into_iter().flatten() {
        let Some(key) = key.strip_prefix("f:") else { continue };
        if !fields.is_object() {
            *fields = Map::new().into();
        }
        if let Some(fields) = fields.as_object_mut() {
            add_owned(fields.entry(key).or_insert(Value::Null), inner);
        }
    }
}

/// Without what an apply cannot change.
fn writable(mut manifest: Value) -> Value {
    if let Some(fields) = manifest.as_object_mut() {
        fields.remove("status");
    }
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| key != "namespace" && !SERVER_MANAGED.contains(&key.as_str()));
    }
    manifest
}

fn merge(current: &mut Value, last: &Value, wanted: &Value) {
    let (Some(fields), Some(wanted)) = (current.as_object_mut(), wanted.as_object()) else {
        return wanted.clone_into(current);
    };
    fields.retain(|key, _| wanted.contains_key(key) || last.get(key).is_none());
    for (key, value) in wanted {
        match (fields.get_mut(key), value) {
            (Some(field), _) if field == value => {}
            (_, Value::Null) => drop(fields.remove(key)),
            (Some(field), _) => merge(field, last.get(key).unwrap_or(&Value::Null), value),
            (None, Value::Object(map)) if map.is_empty() && key == "annotations" => {}
            (None, _) => drop(fields.insert(key.clone(), value.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(stored: &Value, manifest: &Value) -> Value {
        super::applied(stored, &last_applied(stored, &Value::Null), manifest)
    }

    fn stored(spec: Value) -> Value {
        let last = json!({
            "metadata": {"name": "a", "namespace": "n", "annotations": {}},
            "spec": {"image": "old", "zone": "a"},
        });
        json!({
            "metadata": {
                "name": "a", "namespace": "n", "uid": "1", "finalizers": ["machine"],
                "annotations": {LAST_APPLIED: last.to_string(), "state": "running"},
            },
            "spec": spec,
            "status": {"phase": "Running"},
        })
    }

    #[test]
    fn what_others_wrote_stays() {
        let stored = stored(json!({"image": "old", "zone": "a", "providerID": "i-1"}));
        let manifest = json!({
            "metadata": {"name": "a", "creationTimestamp": null, "uid": "2"},
            "spec": {"image": "old", "zone": "a"},
            "status": {"phase": "Failed"},
        });
        assert_eq!(applied(&stored, &manifest), stored);
    }

    #[test]
    fn a_field_goes_when_it_is_dropped_or_null_and_a_list_is_replaced() {
        let before = stored(json!({"image": "old", "zone": "a", "key": "k", "tags": [1, 2]}));
        let manifest =
            json!({"metadata": {"name": "a"}, "spec": {"image": "new", "key": null, "tags": [3]}});
        assert_eq!(applied(&before, &manifest), stored(json!({"image": "new", "tags": [3]})));
    }

    #[test]
    fn an_export_changes_nothing() {
        let stored = json!({"metadata": {"name": "a", "uid": "1"}, "spec": {"subnet": null}});
        assert_eq!(applied(&stored, &stored), stored);
    }
}
