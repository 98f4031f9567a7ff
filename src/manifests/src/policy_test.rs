//! The PolicyTest document. An unknown key is an error, since a misspelt one would test nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use machineguard_engine::policy::Problem;
use machineguard_model::Action;
use machineguard_model::text::{quoted, shortened};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

pub const GROUP: &str = "test.machineguard.io";
pub const KIND: &str = "PolicyTest";
const API_VERSION: &str = "test.machineguard.io/v1alpha1";

/// Paths are relative to the test's file.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicyTest {
    api_version: String,
    kind: String,
    pub policies: Vec<PathBuf>,
    pub inventory: Option<PathBuf>,
    /// What the links of Cluster API and HyperShift lead to.
    #[serde(default)]
    pub objects: Vec<PathBuf>,
    pub now: Option<Time>,
    pub cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub object: Source,
    /// Makes the request an update.
    pub old_object: Option<Source>,
    #[serde(default)]
    pub user: String,
    #[serde(default)]
    pub groups: Vec<String>,
    pub now: Option<Time>,
    /// Every finding.
    pub expect: Vec<Expected>,
    /// Values of the providerSpec once it has its defaults. A null is a field that is not set.
    #[serde(default)]
    pub expect_provider_spec: Map<String, Value>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    pub rule: String,
    #[serde(serialize_with = "lower_case")]
    pub action: Action,
    /// In full, or relative to the providerSpec.
    pub field: Option<String>,
    /// A part of it.
    pub message: Option<String>,
}

pub enum Source {
    Inline(Value),
    File(FromFile),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FromFile {
    pub file: PathBuf,
    /// Chooses among the file's objects.
    pub name: Option<String>,
    /// JSON merge patches, of the object and of its providerSpec.
    #[serde(default)]
    pub patch: Map<String, Value>,
    #[serde(default)]
    pub provider_spec: Map<String, Value>,
}

/// Written as an exception's `expires` is.
#[derive(Clone, Copy)]
pub struct Time(pub Timestamp);

impl PolicyTest {
    pub fn read(document: &Value) -> Result<Self, Problem> {
        let test: Self = serde_path_to_error::deserialize(document).map_err(|error| {
            let field = error.path().to_string();
            problem(field.trim_matches('.'), shortened(&error.inner().to_string(), 400))
        })?;
        for (field, holds, message) in [
            ("apiVersion", test.api_version == API_VERSION, format!("must be {API_VERSION}")),
            ("kind", test.kind == KIND, format!("must be {KIND}")),
            ("policies", !test.policies.is_empty(), "is empty".to_owned()),
            ("cases", !test.cases.is_empty(), "is empty".to_owned()),
        ] {
            if !holds {
                return Err(problem(field, message));
            }
        }
        let mut names = BTreeSet::new();
        let repeated = test.cases.iter().enumerate().find(|(_, case)| !names.insert(&case.name));
        if let Some((index, case)) = repeated {
            let message = format!("{} is used twice", quoted(&case.name));
            return Err(problem(&format!("cases[{index}].name"), message));
        }
        Ok(test)
    }
}

pub fn problem(field: &str, message: impl ToString) -> Problem {
    Problem { field: field.to_owned(), message: message.to_string() }
}

impl<'de> Deserialize<'de> for Source {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(file) => {
                Ok(Self::File(FromFile { file: file.into(), ..FromFile::default() }))
            }
            manifest if manifest.get("kind").is_some() => Ok(Self::Inline(manifest)),
            map @ Value::Object(_) => {
                FromFile::deserialize(map).map(Self::File).map_err(D::Error::custom)
            }
            _ => Err(D::Error::custom("must be a path, a manifest, or a map with `file`")),
        }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let time = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse());
        time.map(Self).map_err(|_| {
            D::Error::custom(format!(
                "{} is not like 2027-03-31 or 2027-03-31T12:00:00Z",
                quoted(&text)
            ))
        })
    }
}

fn lower_case<S: serde::Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(action.as_str())
}
