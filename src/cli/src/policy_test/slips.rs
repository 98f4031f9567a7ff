//! Finds the keys of a case that name no field, and so would change or expect nothing. Pure.

use machineguard_engine::policy::Problem;
use machineguard_model::decode::{DecodeIssueKind, Dialect, child_path, decode};
use machineguard_model::machine_api::{aws, openstack};
use machineguard_model::text::did_you_mean;
use machineguard_model::{Object, Platform};
use machineguard_rules::manifest::schema::{self, Shape};
use serde_json::{Map, Value, json};

use crate::manifests::policy_test::{FromFile, problem};

/// `unpatched` is what the file has, and `object` what the patches made of it.
pub fn in_patches(source: &FromFile, unpatched: &Value, object: &Object) -> Option<Problem> {
    let search = Search { object, is_patch: true };
    let path = provider_path(object);
    let provider_spec = path.iter().fold(unpatched, |value, key| child(value, key));
    (search.first("patch", &[], &source.patch, unpatched))
        .or_else(|| search.first("providerSpec", &path, &source.provider_spec, provider_spec))
}

pub fn in_expectation(expected: &Map<String, Value>, object: &Object) -> Option<Problem> {
    let (search, path) = (Search { object, is_patch: false }, provider_path(object));
    search.first("expectProviderSpec", &path, expected, object.provider_value())
}

/// No finding tells of a misspelt key that only the stored object has.
pub fn in_old_object(old: &Object, object: &Object) -> Option<Problem> {
    old.machine_api().provider_issues.iter().find_map(|issue| {
        let DecodeIssueKind::UnknownKey { key, known } = &issue.kind else { return None };
        let hint = did_you_mean(key, known.iter().copied());
        let field = old.kind.provider_field(&issue.path);
        (!hint.is_empty() && !object.machine_api().provider_issues.contains(issue))
            .then(|| problem("oldObject", format!("{field}: is not a known key{hint}")))
    })
}

struct Search<'a> {
    object: &'a Object,
    is_patch: bool,
}

impl Search<'_> {
    /// `written` is at `field` of the case, and is about `found`, which is at `path` of the object.
    fn first(
        &self,
        field: &str,
        path: &[&str],
        written: &Map<String, Value>,
        found: &Value,
    ) -> Option<Problem> {
        let known = fields_at(self.object, path);
        let present = || found.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
        // Such a key gets a finding, which a case may expect.
        let may_add_any = self.is_patch && path.starts_with(&provider_path(self.object));
        written.iter().find_map(|(key, value)| {
            let field = child_path(field, key);
            let is_examined = found.get(key).is_none() && (value.is_null() || !may_add_any);
            let slip = |cause: &str, hint: String| Some(problem(&field, format!("{cause}{hint}")));
            match known.as_ref() {
                Some(known) if is_examined && !known.contains(&key.as_str()) => {
                    let names = known.iter().map(|name| -> &str { name }).chain(present());
                    slip("is not a known key", did_you_mean(key, names))
                }
                Some(_) if is_examined && present().any(|it| it.eq_ignore_ascii_case(key)) => {
                    slip("is spelt otherwise in the object", did_you_mean(key, present()))
                }
                None if is_examined && self.is_patch && value.is_null() => {
                    slip("removes nothing", did_you_mean(key, present()))
                }
                _ => {
                    let path = [path, &[key.as_str()]].concat();
                    self.first(&field, &path, value.as_object()?, child(found, key))
                }
            }
        })
    }
}

fn child<'a>(value: &'a Value, key: &str) -> &'a Value {
    value.get(key).unwrap_or(&Value::Null)
}

fn provider_path(object: &Object) -> Vec<&'static str> {
    [object.kind.machine_keys(), &["spec", "providerSpec", "value"]].concat()
}

/// `None` where any key will do, as among labels.
fn fields_at(object: &Object, path: &[&str]) -> Option<Vec<&'static str>> {
    let Some(within) = path.strip_prefix(provider_path(object).as_slice()) else {
        return fields_of(schema::of(object.kind), path);
    };
    // The decoder lists the keys that it knows when it meets another.
    let probe = within.iter().rfold(json!({"?": null}), |inner, key| json!({ *key: inner }));
    let mut issues = match object.platform()? {
        Platform::Aws => decode::<aws::Spec>(&probe, Dialect::ProviderSpec).1,
        Platform::OpenStack => decode::<openstack::Spec>(&probe, Dialect::ProviderSpec).1,
    };
    match issues.pop()?.kind {
        DecodeIssueKind::UnknownKey { key, known } if key == "?" => Some(known.to_vec()),
        _ => None,
    }
}

fn fields_of(shape: Shape, path: &[&str]) -> Option<Vec<&'static str>> {
    match (shape, path) {
        (Shape::Constrained(inner, _), _) => fields_of(*inner, path),
        (Shape::Status(keys), []) => Some(keys.to_vec()),
        (Shape::Struct(fields), []) => Some(fields.iter().map(|(name, ..)| *name).collect()),
        (Shape::Struct(fields), [key, rest @ ..]) => {
            fields_of(fields.iter().find(|(name, ..)| name == key)?.2, rest)
        }
        _ => None,
    }
}
