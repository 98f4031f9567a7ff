//! Builds a JSON Patch of `add` operations against raw JSON.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation};
use machineguard_model::Object;
use machineguard_model::decode::{entry_in_any_case, value_in_any_case};
use serde_json::{Value, json};

const PROVIDER_SPEC: [&str; 3] = ["spec", "providerSpec", "value"];

pub struct Patcher<'a> {
    object: &'a Object,
    /// Paths as the user spelt them, and what to add there. No path lies within another.
    additions: Vec<(Vec<String>, Value)>,
}

impl<'a> Patcher<'a> {
    pub(super) fn new(object: &'a Object) -> Self {
        Self { object, additions: Vec::new() }
    }

    pub fn finish(self) -> Patch {
        let add = |(path, value): (Vec<String>, Value)| {
            PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path), value })
        };
        Patch(self.additions.into_iter().map(add).collect())
    }

    /// Sets a field of the Machine, or of a set's template, unless it is set.
    pub(super) fn in_machine(&mut self, keys: &[&str], value: Value) {
        let path = [self.object.kind.machine_keys(), keys].concat();
        self.fill(&path, path.len(), value);
    }

    /// Sets a field of the providerSpec, unless it is set under any spelling.
    pub fn in_provider_spec(&mut self, keys: &[&str], value: Value) {
        let path = [self.object.kind.machine_keys(), &PROVIDER_SPEC, keys].concat();
        self.fill(&path, path.len() - keys.len(), value);
    }

    /// Adds to a top-level list of the providerSpec, making the list if it is unset.
    pub fn append_in_provider_spec(&mut self, key: &str, items: Vec<Value>) {
        let entry =
            self.object.provider_value().as_object().and_then(|spec| entry_in_any_case(spec, key));
        let Some((spelt, Value::Array(_))) = entry else {
            return self.in_provider_spec(&[key], items.into());
        };
        let end = [self.object.kind.machine_keys(), &PROVIDER_SPEC, &[spelt, "-"]].concat();
        self.additions.extend(
            items.into_iter().map(|item| (end.iter().copied().map(str::to_owned).collect(), item)),
        );
    }

    /// A field of the providerSpec as it was submitted.
    pub fn provider_value(&self, keys: &[&str]) -> Option<&'a Value> {
        value_in_any_case(self.object.provider_value(), keys)
    }

    /// The first `exact` keys match exactly, the others in any letter case.
    fn fill(&mut self, keys: &[&str], exact: usize, value: Value) {
        let mut path = Vec::with_capacity(keys.len());
        let mut current = &self.object.raw;
        let mut remaining = keys;
        while let (Value::Object(map), Some((key, rest))) = (current, remaining.split_first()) {
            let entry = if path.len() < exact {
                map.get_key_value(*key)
            } else {
                entry_in_any_case(map, key)
            };
            path.push(entry.map_or(*key, |(spelt, _)| spelt));
            current = entry.map_or(&Value::Null, |(_, child)| child);
            remaining = rest;
        }
        // Anything else is either set, or of a wrong type that a rule reports.
        let vacant = current.is_null() || (remaining.is_empty() && current == "");
        if !vacant || path.is_empty() {
            return;
        }
        let nested = remaining.iter().rfold(value, |inner, key| json!({ *key: inner }));
        match self.additions.iter_mut().find(|(earlier, _)| *earlier == path) {
            Some((_, earlier)) => merge_absent(earlier, nested),
            None => self.additions.push((path.into_iter().map(str::to_owned).collect(), nested)),
        }
    }
}

fn merge_absent(target: &mut Value, addition: Value) {
    if let (Value::Object(target), Value::Object(addition)) = (target, addition) {
        for (key, value) in addition {
            match target.get_mut(&key) {
                Some(existing) => merge_absent(existing, value),
                None => drop(target.insert(key, value)),
            }
        }
    }
}
