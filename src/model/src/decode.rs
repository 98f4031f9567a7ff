//! Reads JSON into typed views the way the Go components do, and never fails.
//!
//! Null is the zero value. A value of the wrong type also becomes the zero value and leaves a
//! [`DecodeIssue`], so that one pass reports every fault.

use std::cell::RefCell;
use std::fmt;

use serde::de::value::{BorrowedStrDeserializer, Error};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Visitor};
use serde_json::{Map, Value};

use crate::text::{quoted, shortened};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// The API server: keys match exactly, and unknown ones are of no interest.
    Kubernetes,
    /// The providers: keys match in any letter case, and a number or boolean may stand for text.
    ProviderSpec,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeIssue {
    /// Relative to the decoded value; empty for the value itself.
    pub path: String,
    pub kind: DecodeIssueKind,
}

impl DecodeIssue {
    pub fn is_of_type_meta(&self) -> bool {
        ["kind", "apiVersion"].iter().any(|key| self.path.eq_ignore_ascii_case(key))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DecodeIssueKind {
    UnknownKey { key: String, known: &'static [&'static str] },
    Unquoted { text: String },
    WrongType { expected: &'static str, found: String },
}

pub fn decode<'de, T: Deserialize<'de> + Default>(
    value: &'de Value,
    dialect: Dialect,
) -> (T, Vec<DecodeIssue>) {
    let decode_issues = RefCell::new(Vec::new());
    let reader = Reader { value, path: &Path::Root, dialect, decode_issues: &decode_issues };
    // Every mismatch is absorbed below, so only a view that serde cannot default could fail.
    (T::deserialize(reader).unwrap_or_default(), decode_issues.into_inner())
}

/// The entry that Go would decode into `field`: of several spellings, the last.
pub fn entry_in_any_case<'a>(
    map: &'a Map<String, Value>,
    field: &str,
) -> Option<(&'a String, &'a Value)> {
    let spellings = || map.iter().filter(|(key, _)| key.eq_ignore_ascii_case(field));
    spellings().rfind(|(_, value)| !value.is_null()).or_else(|| spellings().next_back())
}

/// The value that Go would decode into a nested field.
pub fn value_in_any_case<'a>(value: &'a Value, keys: &[&str]) -> Option<&'a Value> {
    keys.iter().try_fold(value, |value, key| Some(entry_in_any_case(value.as_object()?, key)?.1))
}

/// Whether Go would see the zero value: null, `""`, `0`, or a collection of nothing else.
pub fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(_) => false,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(is_unset),
    }
}

/// A value of the wrong type, for a message.
pub fn described(value: &Value) -> String {
    match value {
        Value::Null => "null".to_owned(),
        Value::String(text) => format!("the string {}", quoted(text)),
        Value::Number(number) => format!("the number {number}"),
        Value::Bool(flag) => format!("the boolean {flag}"),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
    }
}

/// The path of `key` in the map at `parent`, as a [`DecodeIssue`] would give it.
pub fn child_path(parent: &str, key: &str) -> String {
    let child = Path::Key(&Path::Root, key).to_string();
    let dot = if parent.is_empty() || key.contains(['.', '/']) { "" } else { "." };
    format!("{parent}{dot}{child}")
}

/// Lives on the stack, so that a path costs nothing until there is something to say.
pub enum Path<'a> {
    Root,
    Key(&'a Path<'a>, &'a str),
    Index(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Key(parent, key) if key.contains(['.', '/']) => {
                write!(f, "{parent}[{}]", shortened(key, 320))
            }
            Self::Key(Self::Root, key) => f.write_str(&shortened(key, 320)),
            Self::Key(parent, key) => write!(f, "{parent}.{}", shortened(key, 320)),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

#[derive(Clone, Copy)]
struct Reader<'de, 'a> {
    value: &'de Value,
    path: &'a Path<'a>,
    dialect: Dialect,
    decode_issues: &'a RefCell<Vec<DecodeIssue>>,
}

impl<'de> Reader<'de, '_> {
    fn issue(&self, path: &Path<'_>, kind: DecodeIssueKind) {
        self.decode_issues.borrow_mut().push(DecodeIssue { path: path.to_string(), kind });
    }

    fn expect<T>(
        &self,
        expected: &'static str,
        read: impl FnOnce(&'de Value) -> Option<T>,
    ) -> Option<T> {
        let result = read(self.value);
        if result.is_none() && !self.value.is_null() {
            let found = described(self.value);
            self.issue(self.path, DecodeIssueKind::WrongType { expected, found });
        }
        result
    }

    fn field_for(&self, key: &str, fields: &'static [&'static str]) -> Option<&'static str> {
        let exact = fields.iter().find(|field| **field == key);
        if exact.is_some() || self.dialect == Dialect::Kubernetes {
            return exact.copied();
        }
        let folded = fields.iter().find(|field| field.eq_ignore_ascii_case(key));
        if folded.is_none() {
            self.issue(
                &Path::Key(self.path, key),
                DecodeIssueKind::UnknownKey { key: key.to_owned(), known: fields },
            );
        }
        folded.copied()
    }
}

/// The API server keeps `120.0` as a float, and Go writes it back as `120`.
pub fn whole_number(value: &Value) -> Option<i64> {
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() < 2f64.powi(53);
    value.as_i64().or_else(|| value.as_f64().filter(exact).map(|float| float as i64))
}

impl<'de> Deserializer<'de> for Reader<'de, '_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.value.deserialize_any(visitor).map_err(de::Error::custom)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.expect("true or false", Value::as_bool).unwrap_or_default())
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let number =
            self.expect("a 32-bit whole number", |value| whole_number(value)?.try_into().ok());
        visitor.visit_i32(number.unwrap_or_default())
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_i64(self.expect("a whole number", whole_number).unwrap_or_default())
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.dialect == Dialect::ProviderSpec
            && (self.value.is_number() || self.value.is_boolean())
        {
            let text =
                whole_number(self.value).map_or_else(|| self.value.to_string(), |n| n.to_string());
            self.issue(self.path, DecodeIssueKind::Unquoted { text: text.clone() });
            return visitor.visit_string(text);
        }
        visitor.visit_borrowed_str(self.expect("a string", Value::as_str).unwrap_or_default())
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = self.expect("a list", Value::as_array).map_or(&[][..], Vec::as_slice);
        visitor.visit_seq(Items { parent: self, items: items.iter().enumerate() })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entries = self.expect("a map", Value::as_object).into_iter().flatten();
        let entries = entries.map(|(key, value)| Entry { name: key, key, value });
        visitor.visit_map(Entries { parent: self, entries, current: None })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let map = self.expect("a map", Value::as_object);
        let mut entries: Vec<Entry<'de>> =
            Vec::with_capacity(map.map_or(0, Map::len).min(fields.len()));
        for (key, value) in map.into_iter().flatten() {
            if let Some(name) = self.field_for(key, fields).filter(|_| !value.is_null()) {
                entries.retain(|earlier| earlier.name != name);
                entries.push(Entry { name, key, value });
            }
        }
        visitor.visit_map(Entries { parent: self, entries: entries.into_iter(), current: None })
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct newtype_struct
        tuple tuple_struct enum identifier
    }
}

struct Items<'de, 'a> {
    parent: Reader<'de, 'a>,
    items: std::iter::Enumerate<std::slice::Iter<'de, Value>>,
}

impl<'de> de::SeqAccess<'de> for Items<'de, '_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        let Some((index, value)) = self.items.next() else { return Ok(None) };
        let path = Path::Index(self.parent.path, index);
        seed.deserialize(Reader { value, path: &path, ..self.parent }).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

#[derive(Clone, Copy)]
struct Entry<'de> {
    /// As the view spells it.
    name: &'de str,
    /// As the user spelt it.
    key: &'de str,
    value: &'de Value,
}

struct Entries<'de, 'a, I> {
    parent: Reader<'de, 'a>,
    entries: I,
    current: Option<Entry<'de>>,
}

impl<'de, I: Iterator<Item = Entry<'de>>> de::MapAccess<'de> for Entries<'de, '_, I> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        self.current = self.entries.next();
        self.current
            .map(|entry| seed.deserialize(BorrowedStrDeserializer::new(entry.name)))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let entry =
            self.current.ok_or_else(|| <Error as de::Error>::custom("a value before its key"))?;
        let path = Path::Key(self.parent.path, entry.key);
        seed.deserialize(Reader { value: entry.value, path: &path, ..self.parent })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::machine_api::aws::Spec;

    #[test]
    fn keys_match_in_any_case_and_null_is_unset() {
        let value = json!({"InstanceType": "a", "instanceType": "b", "publicIP": true, "ami": null, "tags": [null]});
        let (spec, decode_issues) = decode::<Spec>(&value, Dialect::ProviderSpec);
        assert_eq!(
            (spec.instance_type.as_str(), spec.public_ip, spec.tags.len()),
            ("b", Some(true), 1)
        );
        assert_eq!(decode_issues, []);
    }

    #[test]
    fn every_fault_is_reported_and_the_rest_is_kept() {
        let value = json!({
            "blockDevices": [{"ebs": {"volumeSize": "120", "iops": 3000.0}}],
            "keyName": 4711,
            "placement": {"zone": "a", "region": "r"},
            "tags": {},
        });
        let (spec, decode_issues) = decode::<Spec>(&value, Dialect::ProviderSpec);
        let paths: Vec<&str> = decode_issues.iter().map(|issue| issue.path.as_str()).collect();
        assert_eq!(paths, ["blockDevices[0].ebs.volumeSize", "keyName", "placement.zone", "tags"]);
        assert_eq!((spec.key_name.as_str(), spec.placement.region.as_str()), ("4711", "r"));
        assert_eq!(spec.block_devices[0].ebs.as_ref().unwrap().iops, 3000);
    }
}
