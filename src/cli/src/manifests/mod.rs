//! Sorts documents into those to check, those to skip and those that are invalid.

pub mod input;

use std::collections::BTreeMap;
use std::fmt;

use machineguard_engine::policy::{Policy, api};
use machineguard_model::Kind;
use machineguard_model::documents::{self, Document, Position};
use machineguard_model::names::API_GROUP;
use machineguard_model::text::{near_matches, quoted};
use serde::Serialize;
use serde_json::Value;

use self::input::File;
pub use self::input::Input;

/// What documents with no `kind` are counted as.
pub const KINDLESS: &str = "without a kind";

pub struct Manifest {
    pub file: String,
    pub kind: Kind,
    pub document: Document,
}

/// A file, or one object in it, that could not be read.
#[derive(Serialize)]
pub struct ReadError {
    pub file: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub message: String,
}

impl ReadError {
    pub fn new(file: &str, position: Option<Position>, message: impl ToString) -> Self {
        let (line, column) = position.map(|at| (at.line, at.column)).unzip();
        Self { file: file.to_owned(), line, column, message: message.to_string() }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line.zip(self.column) {
            Some((line, column)) => write!(f, "{}:{line}:{column}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

#[derive(Default)]
pub struct Manifests {
    pub files: usize,
    pub found: Vec<Manifest>,
    /// The valid MachinePolicies, each with its file.
    pub policies: Vec<(String, Policy)>,
    /// How many documents there were of each other kind.
    pub skipped: BTreeMap<String, usize>,
    pub errors: Vec<ReadError>,
}

impl FromIterator<File> for Manifests {
    fn from_iter<I: IntoIterator<Item = File>>(files: I) -> Self {
        let mut manifests = Self::default();
        for File { name, documents } in files {
            match documents {
                Ok(documents) => {
                    manifests.files += 1;
                    documents.into_iter().for_each(|document| manifests.add_root(&name, document));
                }
                Err(input::Error::Content(error)) => {
                    manifests.refuse(&name, error.position, error.problem)
                }
                Err(error) => manifests.refuse(&name, None, error),
            }
        }
        manifests
    }
}

impl Manifests {
    fn add_root(&mut self, file: &str, document: Document) {
        if document.value.is_object() || document.value.is_array() {
            self.add(file, document, &TypeMeta::default());
        } else {
            // Any prose, such as a piped command's error message, is valid YAML.
            let message = "this is plain text, not a Kubernetes object";
            self.refuse(file, Some(document.position("")), message);
        }
    }

    fn add(&mut self, file: &str, document: Document, implied: &TypeMeta) {
        let stated = TypeMeta::of(&document.value, implied);
        match stated.classify(&document.value) {
            Class::List { field, of } => {
                let items = document.elements(field);
                drop(document); // or lists within lists would each hold a copy
                items.into_iter().for_each(|item| self.add(file, item, &of));
            }
            Class::Checked(kind) => match unfilled_placeholder(kind, &document) {
                Some(error) => self.refuse(file, error.position, error.problem),
                None => self.found.push(Manifest { file: file.to_owned(), kind, document }),
            },
            Class::Policy => self.add_policy(file, &document),
            Class::Other(name) => *self.skipped.entry(name).or_default() += 1,
            Class::Invalid { field, message } => {
                self.refuse(file, Some(document.position(field)), message)
            }
        }
    }

    fn add_policy(&mut self, file: &str, document: &Document) {
        let at = |field: &str| Some(document.position(field));
        match Policy::compile(&document.value) {
            Ok(policy) => self.policies.push((file.to_owned(), policy)),
            Err(problems) => {
                problems.iter().for_each(|problem| self.refuse(file, at(&problem.field), problem));
            }
        }
    }

    fn refuse(&mut self, file: &str, position: Option<Position>, message: impl ToString) {
        self.errors.push(ReadError::new(file, position, message));
    }
}

/// Looks only where the rules look: other tools keep templates of their own in annotations.
fn unfilled_placeholder(kind: Kind, document: &Document) -> Option<documents::Error> {
    let own = [
        "metadata.name",
        "metadata.namespace",
        "metadata.labels",
        "spec.replicas",
        "spec.selector",
    ];
    let machine = ["metadata.labels", "spec.providerSpec", "failureDomains"]
        .map(|field| kind.machine_field(field));
    // An export's providerSpec may really hold such text. Its name and labels cannot.
    let machine = machine.iter().filter(|_| !is_export(&document.value));
    let fields = own.into_iter().chain(machine.map(String::as_str));
    fields.filter_map(|field| document.placeholder(field)).min_by_key(|error| error.position)
}

/// Whether an object was exported from a cluster, rather than written to be applied.
pub fn is_export(value: &Value) -> bool {
    value.pointer("/metadata/uid").and_then(Value::as_str).is_some_and(|uid| !uid.is_empty())
}

enum Class {
    List { field: &'static str, of: TypeMeta },
    Checked(Kind),
    Policy,
    Other(String),
    Invalid { field: &'static str, message: String },
}

/// A document's `apiVersion` and `kind`, each empty when missing.
#[derive(Default)]
struct TypeMeta {
    api_version: String,
    kind: String,
}

impl TypeMeta {
    fn of(value: &Value, implied: &Self) -> Self {
        let text = |key, or: &str| value.get(key).and_then(Value::as_str).unwrap_or(or).to_owned();
        Self {
            api_version: text("apiVersion", &implied.api_version),
            kind: text("kind", &implied.kind),
        }
    }

    fn classify(&self, value: &Value) -> Class {
        let has_items = value.get("items").is_some_and(|items| items.is_array() || items.is_null());
        match (value, self.kind.strip_suffix("List").filter(|_| has_items)) {
            // What `jq .items` prints.
            (Value::Array(_), _) => Class::List { field: "", of: Self::default() },
            (_, Some("")) => Class::List { field: "items", of: Self::default() },
            // The API server leaves the type out of the items of a typed list.
            (_, Some(kind)) => {
                let of = Self { api_version: self.api_version.clone(), kind: kind.to_owned() };
                Class::List { field: "items", of }
            }
            _ => self.classify_object(),
        }
    }

    fn classify_policy(&self) -> Class {
        if self.kind != api::KIND {
            let message = format!("the only kind of {} is {}", api::GROUP, api::KIND);
            Class::Invalid { field: "kind", message }
        } else if self.api_version != api::API_VERSION {
            let message = format!("a {} needs `apiVersion: {}`", api::KIND, api::API_VERSION);
            Class::Invalid { field: "apiVersion", message }
        } else {
            Class::Policy
        }
    }

    fn classify_object(&self) -> Class {
        let group = self.api_version.split_once('/').map_or("", |(group, _)| group);
        if group == api::GROUP || (group.is_empty() && self.kind == api::KIND) {
            return self.classify_policy();
        }
        // No other group of OpenShift has these kinds, so one that claims to is misspelt.
        let could_be_ours = group.ends_with("openshift.io") || group.is_empty();
        if let Some(kind) = Kind::of(API_GROUP, &self.kind).filter(|_| could_be_ours) {
            let wanted = kind.api_version();
            if self.api_version == wanted {
                return Class::Checked(kind);
            }
            let message = format!("a {} needs `apiVersion: {wanted}`", kind.as_str());
            return Class::Invalid { field: "apiVersion", message };
        }
        let meant = near_matches(&self.kind, Kind::ALL.map(Kind::as_str));
        let invalid = |message| Class::Invalid { field: "kind", message };
        match (group, self.kind.as_str(), meant.first()) {
            (API_GROUP, "", _) => invalid(format!("this {API_GROUP} object has no `kind`")),
            (API_GROUP, kind, Some(meant)) => {
                invalid(format!("{API_GROUP} has no kind {}; did you mean {meant}?", quoted(kind)))
            }
            (API_GROUP, kind, None) if !kind.is_ascii() => {
                invalid(format!("the kind {} has letters that are not ASCII", quoted(kind)))
            }
            (_, "", _) => Class::Other(KINDLESS.to_owned()),
            ("", kind, _) => Class::Other(kind.to_owned()),
            (group, kind, _) => Class::Other(format!("{kind}.{group}")),
        }
    }
}
