//! `--set FIELD=VALUE`. The model's view of a providerSpec says which fields exist, and their types.

use std::fmt;
use std::str::FromStr;

use machineguard_model::decode::{
    DecodeIssue, DecodeIssueKind, Dialect, decode, entry_in_any_case,
};
use machineguard_model::text::{did_you_mean, one_line, quoted};
use machineguard_model::{Platform, machine_api};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Findings name fields this way, so people paste it.
const FULL_PATH: &str = "spec.providerSpec.value.";
const MAX_DEPTH: usize = 16;
/// Their keys are the user's, so letter case tells them apart.
const FREE_MAPS: [&str; 2] = ["serverMetadata", "profile"];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("expected FIELD=VALUE, with a field such as image, ami.id or networks[0].uuid")]
    Syntax,
    #[error("{} is not a known field{suggestion}", quoted(.key))]
    UnknownField { key: String, suggestion: String },
    #[error("{} is used on something that is not a map", quoted(.0))]
    NotAMap(String),
    #[error("[{0}] is used on something that is not a list")]
    NotAList(usize),
    #[error("[{index}] is past the end of the list; [{length}] adds an entry")]
    PastTheEnd { index: usize, length: usize },
    #[error("{path} takes {expected}, not {found}")]
    WrongType { path: String, expected: &'static str, found: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    Key(String),
    Index(usize),
}

/// An empty value removes the field.
#[derive(Clone, Debug)]
pub struct Setting {
    pub(super) field: String,
    path: Vec<Step>,
    text: String,
}

/// What a setting did. Null stands for unset.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Edit {
    pub field: String,
    pub old: Value,
    pub new: Value,
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |value: &Value| match value {
            Value::Null => "unset".to_owned(),
            value => value.to_string(),
        };
        let Self { field, old, new } = self;
        f.write_str(&one_line(&format!("{field}: {} -> {}", show(old), show(new))))
    }
}

impl FromStr for Setting {
    type Err = SettingError;

    fn from_str(argument: &str) -> Result<Self, SettingError> {
        let (field, text) = argument.split_once('=').ok_or(SettingError::Syntax)?;
        let field = field.strip_prefix(FULL_PATH).unwrap_or(field);
        let path = parse_path(field).ok_or(SettingError::Syntax)?;
        Ok(Self { field: field.to_owned(), path, text: text.to_owned() })
    }
}

/// `a.b[0].c`, or `a[key.with.dots]`.
fn parse_path(field: &str) -> Option<Vec<Step>> {
    let dotted = format!(".{field}");
    let (mut path, mut rest) = (Vec::new(), dotted.as_str());
    while !rest.is_empty() {
        let (word, index);
        if let Some(inner) = rest.strip_prefix('[') {
            (word, rest) = inner.split_once(']')?;
            index = word.parse().ok();
        } else {
            let tail = rest.strip_prefix('.')?;
            (word, rest) = tail.split_at(tail.find(['.', '[']).unwrap_or(tail.len()));
            index = None;
        }
        if word.is_empty() || path.len() == MAX_DEPTH {
            return None;
        }
        path.push(index.map_or_else(|| Step::Key(word.to_owned()), Step::Index));
    }
    Some(path)
}

impl Setting {
    pub(super) fn removes_entry(&self) -> bool {
        self.text.is_empty() && matches!(self.path.last(), Some(Step::Index(_)))
    }

    /// Changes `spec` only if it succeeds. `None` if the spec already is as asked.
    pub(super) fn apply(
        &self,
        platform: Platform,
        spec: &mut Value,
    ) -> Result<Option<Edit>, SettingError> {
        let mut changed = spec.clone();
        let old = slot(&mut changed, &self.path)?.take();
        let (known, issues) = read(platform, &changed);
        // A stray key may be removed, though it could not be set.
        if !self.text.is_empty() || old.is_null() {
            require_known(&known, &self.path)?;
        }
        let new = if self.text.is_empty() {
            remove(&mut changed, &self.path)?;
            Value::Null
        } else {
            self.write(platform, &mut changed, &issues)?
        };
        if old == new {
            return Ok(None);
        }
        *spec = changed;
        Ok(Some(Edit { field: self.field.clone(), old, new }))
    }

    /// Text stays text where the field takes it, so that `4.10` is not read as a number.
    fn write(
        &self,
        platform: Platform,
        spec: &mut Value,
        old_issues: &[DecodeIssue],
    ) -> Result<Value, SettingError> {
        let mut attempt = |value: Value| {
            slot(spec, &self.path)?.clone_from(&value);
            let (_, issues) = read(platform, spec);
            let fault = issues.into_iter().find(|issue| !old_issues.contains(issue));
            fault.map_or(Ok(value), |issue| Err(issue.into()))
        };
        attempt(self.text.as_str().into())
            .or_else(|as_text| attempt(serde_json::from_str(&self.text).map_err(|_| as_text)?))
    }
}

impl From<DecodeIssue> for SettingError {
    fn from(DecodeIssue { path, kind }: DecodeIssue) -> Self {
        let (expected, found) = match kind {
            DecodeIssueKind::UnknownKey { key, known } => {
                return unknown_field(&key, known.iter().copied());
            }
            DecodeIssueKind::Unquoted { text } => ("a string", text),
            DecodeIssueKind::WrongType { expected, found } => (expected, found),
        };
        Self::WrongType { path, expected, found }
    }
}

fn unknown_field<'a>(key: &str, known: impl Iterator<Item = &'a str>) -> SettingError {
    SettingError::UnknownField { key: key.to_owned(), suggestion: did_you_mean(key, known) }
}

/// The spec with every known field spelt out, and what is wrong with it.
fn read(platform: Platform, spec: &Value) -> (Value, Vec<DecodeIssue>) {
    fn through<S: DeserializeOwned + Serialize + Default>(
        spec: &Value,
    ) -> (Value, Vec<DecodeIssue>) {
        let (view, issues) = decode::<S>(spec, Dialect::ProviderSpec);
        (serde_json::to_value(view).unwrap_or_default(), issues)
    }
    match platform {
        Platform::Aws => through::<machine_api::aws::Spec>(spec),
        Platform::OpenStack => through::<machine_api::openstack::Spec>(spec),
    }
}

fn require_known(known: &Value, path: &[Step]) -> Result<(), SettingError> {
    let descend = path.iter().try_fold(known, |value, step| match step {
        Step::Index(index) => value.get(index).ok_or(SettingError::NotAList(*index)),
        Step::Key(key) => {
            let map = value.as_object().ok_or_else(|| SettingError::NotAMap(key.clone()))?;
            map.get(key).ok_or_else(|| unknown_field(key, map.keys().map(String::as_str)))
        }
    });
    descend.map(drop)
}

/// The place that `path` names, made if need be.
fn slot<'a>(mut value: &'a mut Value, path: &[Step]) -> Result<&'a mut Value, SettingError> {
    let mut exact_case = false;
    for step in path {
        if value.is_null() {
            *value = if matches!(step, Step::Key(_)) { json!({}) } else { json!([]) };
        }
        value = match step {
            Step::Key(key) => {
                let map =
                    value.as_object_mut().ok_or_else(|| SettingError::NotAMap(key.clone()))?;
                // The provider reads any spelling, so another one must not outlive the edit.
                if !exact_case && let Some((_, effective)) = entry_in_any_case(map, key) {
                    let effective = effective.clone();
                    map.retain(|other, _| !other.eq_ignore_ascii_case(key));
                    map.insert(key.clone(), effective);
                }
                exact_case = FREE_MAPS.contains(&key.as_str());
                map.entry(key).or_insert(Value::Null)
            }
            &Step::Index(index) => {
                let items = value.as_array_mut().ok_or(SettingError::NotAList(index))?;
                let length = items.len();
                if index == length {
                    items.push(Value::Null);
                }
                items.get_mut(index).ok_or(SettingError::PastTheEnd { index, length })?
            }
        };
    }
    Ok(value)
}

fn remove(spec: &mut Value, path: &[Step]) -> Result<(), SettingError> {
    let (last, parent) = path.split_last().ok_or(SettingError::Syntax)?;
    match (slot(spec, parent)?, last) {
        (Value::Object(map), Step::Key(key)) => drop(map.remove(key)),
        (Value::Array(items), &Step::Index(index)) if index < items.len() => {
            drop(items.remove(index))
        }
        _ => {}
    }
    Ok(())
}
