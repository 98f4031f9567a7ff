//! Reads an object's JSON within a bound. Parsed JSON can take a hundred times the memory of its
//! text, so the largest parts of an object with too many values are read as null.

use std::{fmt, iter};

use serde::de::{Deserializer as _, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Error, Map, Value};

use crate::text::shortened;

/// A real Machine has about a hundred. `metadata.managedFields` does not count.
pub const MAX_VALUES: usize = 10_000;
/// A policy's lists may have a thousand entries each.
pub const MAX_POLICY_VALUES: usize = 50_000;
/// serde_json stops at 128 levels.
const MAX_DEPTH: usize = 100;
/// Reaches the keys of a ControlPlaneMachineSet's providerSpec.
const MAX_PATH_KEYS: usize = 7;
/// At the top level, where the API server lets no object have a key of its own.
const OMITTED_KEY: &str = "machineguard.io/omitted";
const MANAGED_FIELDS: &str = "managedFields";

/// Whether `json` can be parsed whole.
pub fn fits(json: &str, max_values: usize) -> bool {
    values_within(json, max_values).is_some()
}

/// The object, whole if it fits. Otherwise [`omitted_field`] says what it lacks.
pub fn read(json: &str, max_values: usize) -> Result<Value, Error> {
    let mut omitted = Vec::new();
    let mut object = cut(json, max_values, &[], &mut omitted)?;
    if let Some((_, field)) = omitted.into_iter().max() {
        let map = object.as_object_mut().ok_or_else(|| Error::custom("too large an object"))?;
        map.insert(OMITTED_KEY.to_owned(), field.into());
    }
    Ok(object)
}

/// The largest part that [`read`] left out. Such an object must not be copied or written back.
pub fn omitted_field(object: &Value) -> Option<&str> {
    object.get(OMITTED_KEY)?.as_str()
}

/// The largest part that [`read`] left out or, of an object from elsewhere, would leave out.
pub fn oversized_field(object: &Value) -> Option<String> {
    let named = |object: &Value| omitted_field(object).map(str::to_owned);
    if count(object) <= MAX_VALUES {
        return named(object);
    }
    named(object).or_else(|| named(&read(&object.to_string(), MAX_VALUES).ok()?))
}

fn count(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(map) => map.values().map(count).sum(),
        _ => 0,
    }
}

fn cut(
    json: &str,
    allowance: usize,
    path: &[&str],
    omitted: &mut Vec<(usize, String)>,
) -> Result<Value, Error> {
    let is_map = json.trim_start().starts_with('{');
    let is_metadata = is_map && path == ["metadata"];
    if !is_metadata && fits(json, allowance) {
        return serde_json::from_str(json);
    }
    let may_open = is_map && path.len() < MAX_PATH_KEYS;
    let Some(mut entries) = may_open.then(|| entries(json, allowance - 1)).flatten() else {
        omitted.push((json.len(), shortened(&path.join("."), 320).into_owned()));
        return Ok(Value::Null);
    };
    entries.retain(|(key, _)| !(is_metadata && key == MANAGED_FIELDS));
    // Smallest first, each with an equal share of what is left, so that only the largest lose.
    entries.sort_by_cached_key(|(key, part)| match (path, key.as_str()) {
        ([], "metadata") => metadata_values(part.get(), allowance),
        _ => values_within(part.get(), allowance).unwrap_or(usize::MAX),
    });
    let (mut left, mut map) = (allowance - 1, Map::new());
    for (remaining, (key, part)) in (1..=entries.len()).rev().zip(entries) {
        let value = cut(part.get(), left / remaining, &[path, &[&key]].concat(), omitted)?;
        left -= count(&value);
        map.insert(key, value);
    }
    Ok(map.into())
}

fn metadata_values(json: &str, limit: usize) -> usize {
    let counted = entries(json, limit).and_then(|entries| {
        let counted = entries.iter().filter(|(key, _)| key != MANAGED_FIELDS);
        counted.map(|(_, part)| values_within(part.get(), limit)).sum()
    });
    counted.unwrap_or(usize::MAX)
}

/// A map's entries, unparsed. `None` if there are more than `limit`.
fn entries(json: &str, limit: usize) -> Option<Vec<(String, &RawValue)>> {
    struct AtMost(usize);

    impl<'de> Visitor<'de> for AtMost {
        type Value = Vec<(String, &'de RawValue)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            // Entries that are left unread fail the parse.
            iter::from_fn(|| map.next_entry().transpose()).take(self.0).collect()
        }
    }

    serde_json::Deserializer::from_str(json).deserialize_map(AtMost(limit)).ok()
}

/// How many values `json` has. `None` if over `limit`, or too deep.
fn values_within(json: &str, limit: usize) -> Option<usize> {
    let (mut scanner, mut values, mut just_opened) = (Scanner::default(), 1, false);
    for byte in json.bytes() {
        let depth = scanner.depth();
        if !scanner.is_syntax(byte) || byte.is_ascii_whitespace() {
            continue;
        }
        values += usize::from(byte == b',' || (just_opened && !matches!(byte, b'}' | b']')));
        if values > limit || depth > MAX_DEPTH {
            return None;
        }
        just_opened = scanner.depth() > depth;
    }
    Some(values)
}

/// Follows the nesting of JSON a byte at a time, keeping none of it.
#[derive(Default)]
pub struct Scanner {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Scanner {
    /// Takes the next byte. False for what follows a string's opening quote, up to its end.
    pub fn is_syntax(&mut self, byte: u8) -> bool {
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
            return false;
        }
        match byte {
            b'"' => self.in_string = true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        true
    }

    /// How many maps and lists are open.
    pub fn depth(&self) -> usize {
        self.depth
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn machine(metadata: &Value, notes: &Value) -> Value {
        let value = json!({"image": "rhcos", "networks": [{"uuid": "a"}], "notes": notes});
        json!({"metadata": metadata, "spec": {"providerID": "x", "providerSpec": {"value": value}}})
    }

    fn bounded(object: &Value) -> Value {
        read(&object.to_string(), MAX_VALUES).unwrap()
    }

    #[test]
    fn text_and_values_are_counted_alike() {
        let value = json!({"a,[": ["\\", "\"{,", [], {}, [[0]], {"b": null}], "": "}"});
        for text in [value.to_string(), format!("{value:#}")] {
            assert_eq!(values_within(&text, count(&value)), Some(count(&value)));
            assert_eq!(values_within(&text, count(&value) - 1), None);
        }
    }

    #[test]
    fn an_object_at_the_limit_is_whole_whatever_its_managed_fields_hold() {
        let with = |metadata, notes| machine(metadata, &json!(vec![0; notes]));
        let plain = json!({"name": "a"});
        let managed = json!({"name": "a", "managedFields": vec![0; 3 * MAX_VALUES]});
        let room = MAX_VALUES - count(&with(&plain, 0));
        for metadata in [&plain, &managed] {
            assert_eq!(bounded(&with(metadata, room)), with(&plain, room));
            assert_eq!(oversized_field(&with(metadata, room)), None);
            let field = oversized_field(&with(metadata, room + 1));
            assert_eq!(field.as_deref(), Some("spec.providerSpec.value.notes"));
        }
    }

    #[test]
    fn only_the_part_at_fault_is_left_out() {
        let keys: Map<_, _> = (0..MAX_VALUES).map(|key| (key.to_string(), json!(0))).collect();
        let deep = (0..110).fold(json!(0), |inner, _| json!([inner]));
        let metadata = json!({"name": "a"});
        for notes in [json!(vec![json!({"a": 0}); MAX_VALUES]), keys.into(), deep] {
            let mut expected = machine(&metadata, &Value::Null);
            expected[OMITTED_KEY] = json!("spec.providerSpec.value.notes");
            assert_eq!(bounded(&machine(&metadata, &notes)), expected);
        }
    }

    #[test]
    fn many_parts_that_each_fit_are_bounded_together() {
        let parts: Map<_, _> = (0..50).map(|key| (key.to_string(), json!(vec![0; 900]))).collect();
        let object = bounded(&machine(&json!({"name": "a"}), &parts.into()));
        assert!(count(&object) <= MAX_VALUES + 1);
        assert!(omitted_field(&object).is_some());
        assert_eq!(object["spec"]["providerSpec"]["value"]["image"], "rhcos");
    }
}
