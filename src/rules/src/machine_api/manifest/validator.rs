//! Holds an object to its schema as the API server does, for which a null field is an absent one.

use std::collections::BTreeSet;

use jiff::Timestamp;
use machineguard_model::decode::{Path, described, whole_number};
use machineguard_model::{Finding, Object};
use serde_json::{Map, Value};

use super::schema::{self, Presence, Property, Shape};
use super::{object_field_missing, object_unknown_field, object_value_invalid};

pub(super) fn validate(object: &Object) -> Vec<Finding> {
    let mut validator = Validator { object, findings: Vec::new() };
    validator.value(&Path::Root, &object.raw, schema::of(object.kind));
    // The rules of admission report these wrong types.
    let mut malformed: BTreeSet<_> = object.decode_issues.iter().map(|it| &it.path).collect();
    let provider_spec = object.kind.provider_field("");
    malformed.extend(object.platform().map(|_| &provider_spec));
    let mut findings = validator.findings;
    findings
        .retain(|it| it.rule != object_value_invalid::RULE.id || !malformed.contains(&it.field));
    findings
}

struct Validator<'a> {
    object: &'a Object,
    findings: Vec<Finding>,
}

impl Validator<'_> {
    fn value(&mut self, path: &Path<'_>, value: &Value, shape: Shape) {
        let field = || path.to_string();
        if let Some(expected) = unmet_type(value, shape) {
            let message = format!("must be {expected}, not {}", described(value));
            return self.findings.push(object_value_invalid::finding(&field(), value, message));
        }
        match (shape, value) {
            (Shape::Constrained(inner, constraints), _) => {
                self.value(path, value, *inner);
                for constraint in constraints {
                    self.findings.extend(constraint.check(&field(), value));
                }
            }
            (Shape::Enum(allowed), Value::String(text)) => {
                self.findings.extend(object_value_invalid::not_among(&field(), text, allowed));
            }
            (Shape::List(item), Value::Array(items)) => {
                for (index, value) in items.iter().enumerate() {
                    self.value(&Path::Index(path, index), value, *item);
                }
            }
            (Shape::Map, Value::Object(map)) => {
                for (key, value) in map.iter().filter(|(_, value)| !value.is_null()) {
                    self.value(&Path::Key(path, key), value, Shape::Text);
                }
            }
            (Shape::Struct(properties), Value::Object(map)) => self.fields(path, map, properties),
            (Shape::Status(known), Value::Object(map)) => {
                let unknown = map.keys().filter(|key| !known.contains(&key.as_str()));
                let findings = unknown.map(|key| object_unknown_field::in_status(self.object, key));
                self.findings.extend(findings.flatten());
            }
            _ => {}
        }
    }

    fn fields(&mut self, parent: &Path<'_>, map: &Map<String, Value>, properties: &[Property]) {
        for (key, value) in map {
            let path = Path::Key(parent, key);
            match properties.iter().find(|(name, ..)| name == key) {
                None => {
                    let finding = object_unknown_field::check(
                        self.object,
                        &parent.to_string(),
                        key,
                        value,
                        properties,
                    );
                    self.findings.extend(finding);
                }
                Some(_) if value.is_null() => {}
                Some((_, presence, shape)) => {
                    if *presence == Presence::Gated {
                        self.findings.extend(object_unknown_field::gated(
                            self.object,
                            &path.to_string(),
                            key,
                        ));
                    }
                    self.value(&path, value, *shape);
                }
            }
        }
        let missing = properties.iter().filter(|(name, presence, _)| {
            *presence == Presence::Required && map.get(*name).is_none_or(Value::is_null)
        });
        self.findings.extend(
            missing
                .map(|(name, ..)| object_field_missing::at(&Path::Key(parent, name).to_string())),
        );
    }
}

fn unmet_type(value: &Value, shape: Shape) -> Option<&'static str> {
    let (fits, expected) = match shape {
        Shape::Any | Shape::Status(_) => return None,
        Shape::Constrained(inner, _) => return unmet_type(value, *inner),
        Shape::Boolean => (value.is_boolean(), "true or false"),
        Shape::Integer => (whole_number(value).is_some(), "a whole number"),
        Shape::Text | Shape::Enum(_) => (value.is_string(), "a string"),
        Shape::Time => (value.as_str().is_some_and(is_time), "a time such as 2025-01-31T12:00:00Z"),
        Shape::List(_) => (value.is_array(), "a list"),
        Shape::Map | Shape::FreeMap | Shape::Struct(_) => (value.is_object(), "a map"),
    };
    (!fits).then_some(expected)
}

/// jiff also reads a time without its `T` or its seconds, which RFC 3339 requires.
fn is_time(text: &str) -> bool {
    let has = |index: usize, wanted: &[u8]| {
        text.as_bytes().get(index).is_some_and(|byte| wanted.contains(byte))
    };
    has(10, b"Tt") && has(16, b":") && text.parse::<Timestamp>().is_ok()
}
