//! Reads files and folders, and accounts for every object in them that makes machines.

mod embedded;
mod entry;
pub mod git;
mod helm;
pub mod input;
mod kinds;
mod kustomize;
mod linked;
mod object_id;
mod origin;
mod outline;
pub mod policy_test;
mod repository;
mod walk;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use machineguard_engine::policy::{Policy, Problem};
use machineguard_model::documents::{Document, Position};
use machineguard_model::{Kind, Secret};
use serde::Serialize;

pub use self::entry::{AutoscalerKind, is_export};
use self::entry::{Content, Entry};
use self::input::Input;
pub use self::kinds::TypeMeta;
pub use self::kustomize::{References, Sources};
pub use self::object_id::ObjectId;
use self::origin::Rendered;
pub use self::origin::{FilePosition, Origin};
pub use self::repository::{Options, Repository};
pub use self::walk::{Filter, find, is_candidate, is_template, place_of};

const CLUSTER_CLASS: &str = "`check` does not apply a ClusterClass's patches";

pub struct Manifest {
    pub kind: Kind,
    pub document: Document,
    /// It is merged into an object that may have the fields that it lacks.
    pub is_merged: bool,
    pub origin: Origin,
}

#[derive(Clone)]
pub struct PolicyManifest {
    pub policy: Arc<Policy>,
    pub document: Document,
    pub origin: Origin,
}

#[derive(Clone)]
pub struct AutoscalerManifest {
    pub kind: AutoscalerKind,
    pub document: Document,
    pub origin: Origin,
}

/// An object that makes machines, or may, and cannot be judged.
pub struct NotChecked {
    pub object: ObjectId,
    pub position: FilePosition,
    /// Its [`Origin::path`].
    pub origin: PathBuf,
    pub reason: String,
}

impl NotChecked {
    /// Whether it takes the place of its namesake in the cluster, unlike a patch or an example.
    pub fn is_applied(&self) -> bool {
        let reasons = [entry::TEMPLATED, entry::ENCRYPTED, entry::READS_ONLY];
        reasons.iter().any(|reason| self.reason.starts_with(reason))
    }
}

impl fmt::Display for NotChecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { object, position: FilePosition { file, line, .. }, reason, .. } = self;
        write!(f, "{} {} at {file}:{line}: {reason}", object.kind, object.shown())
    }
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

    fn at(FilePosition { file, line, column, .. }: FilePosition, message: impl ToString) -> Self {
        Self::new(&file, Some(Position { line, column }), message)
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
    /// Those that are only read, for the links that lead through them.
    pub linked: Vec<Manifest>,
    /// The templates that ClusterClasses name, each with its class's [`Origin::path`].
    pub class_templates: Vec<(PathBuf, ObjectId)>,
    /// The valid MachinePolicies.
    pub policies: Vec<PolicyManifest>,
    pub autoscalers: Vec<AutoscalerManifest>,
    pub not_checked: Vec<NotChecked>,
    /// The Secrets that would be applied with the rest.
    pub secrets: Vec<ObjectId>,
    /// Those of them that hold user data, each with its [`Origin::path`].
    pub user_data: Vec<(PathBuf, ObjectId, Secret)>,
    /// How many documents there were of each other kind.
    pub skipped: BTreeMap<String, usize>,
    pub errors: Vec<ReadError>,
    /// The [`Origin::path`]s that may have objects beside those in `found` and `not_checked`.
    pub incomplete: HashSet<PathBuf>,
}

impl Manifests {
    /// Every file at `paths` as it is written, with none ignored and none rendered.
    pub fn of_files(paths: &[PathBuf]) -> Self {
        let mut manifests = Self::default();
        for mut input in walk::find(paths, &Filter::default()) {
            input.is_named = true;
            manifests.add_file(&input, |_| {});
        }
        manifests
    }

    /// Those that are judged, and those that are read for their links.
    pub fn objects(&self) -> impl Iterator<Item = &Manifest> {
        self.found.iter().chain(self.linked.iter().filter(|it| it.kind != Kind::Namespace))
    }

    /// With those that come after them.
    fn joined(mut self, later: Self) -> Self {
        let Self {
            files,
            found,
            linked,
            class_templates,
            policies,
            autoscalers,
            not_checked,
            secrets,
            user_data,
            skipped,
            errors,
            incomplete,
        } = later;
        self.files += files;
        self.found.extend(found);
        self.linked.extend(linked);
        self.class_templates.extend(class_templates);
        self.policies.extend(policies);
        self.autoscalers.extend(autoscalers);
        self.not_checked.extend(not_checked);
        self.secrets.extend(secrets);
        self.user_data.extend(user_data);
        skipped.into_iter().for_each(|(kind, n)| *self.skipped.entry(kind).or_default() += n);
        self.errors.extend(errors);
        self.incomplete.extend(incomplete);
        self
    }

    fn add_file(&mut self, input: &Input, adjust: impl Fn(&mut Entry)) {
        let origin = Origin { path: input.place.clone(), name: input.name.clone(), rendered: None };
        let (entries, read) = match input.read().and_then(|it| Ok((input.entries(&it)?, it))) {
            Ok(both) => both,
            Err(error) => return self.refuse(&origin, error),
        };
        self.files += 1;
        let (mut sources, is_piped) = (helm::Sources::of(&read.text), input.is_pipe());
        for mut entry in entries {
            adjust(&mut entry);
            let template =
                entry.concerns_machines().then(|| sources.at(entry.location.position.line));
            let rendered = template.flatten().map(|template| Rendered::Helm { template, is_piped });
            self.add(entry, Origin { rendered, ..origin.clone() });
        }
    }

    fn add(&mut self, entry: Entry, origin: Origin) {
        let position = || origin.position(entry.location.clone());
        match entry.content {
            Content::Checked { kind, document, is_merged } => {
                self.found.push(Manifest { kind, document, is_merged, origin })
            }
            Content::Linked { kind, document } => {
                self.linked.push(Manifest { kind, document, is_merged: false, origin });
                if kind == Kind::Namespace {
                    self.skip(Entry { content: Content::Other(kind.as_str().to_owned()), ..entry });
                }
            }
            Content::ClusterClass(templates) => {
                self.class_templates
                    .extend(templates.into_iter().map(|it| (origin.path.clone(), it)));
                let content = Content::NotChecked(CLUSTER_CLASS.to_owned());
                self.add(Entry { content, ..entry }, origin);
            }
            Content::Policy(document) => self.add_policy(document, origin),
            Content::Autoscaler { kind, document } => {
                self.autoscalers.push(AutoscalerManifest { kind, document, origin });
            }
            Content::NotChecked(reason) => {
                self.not_checked.push(NotChecked {
                    object: entry.id,
                    position: position(),
                    origin: origin.path,
                    reason,
                });
            }
            Content::Invalid(message) => self.refuse(&origin, ReadError::at(position(), message)),
            Content::Unfilled(problem) => self.refuse(&origin, ReadError::at(position(), problem)),
            Content::UserData(secret) => {
                self.user_data.push((origin.path, entry.id.clone(), secret));
                self.skip(Entry { content: Content::Other(entry::SECRET.to_owned()), ..entry });
            }
            Content::Other(_) => self.skip(entry),
        }
    }

    fn add_policy(&mut self, document: Document, origin: Origin) {
        match Policy::accept(&document.value).map(Arc::new) {
            Ok(policy) => self.policies.push(PolicyManifest { policy, document, origin }),
            Err(problems) => {
                let error = |it: &Problem| ReadError::at(origin.locate(&document, &it.field), it);
                self.errors.extend(problems.iter().map(error));
            }
        }
    }

    fn skip(&mut self, entry: Entry) {
        self.note_secret(&entry.id);
        if let Content::Other(kind) = entry.content {
            *self.skipped.entry(kind).or_default() += 1;
        }
    }

    fn note_secret(&mut self, object: &ObjectId) {
        self.secrets.extend(kinds::makes_a_secret(&object.kind).then(|| object.clone()));
    }

    fn refuse(&mut self, origin: &Origin, error: ReadError) {
        self.incomplete.insert(origin.path.clone());
        self.errors.push(error);
    }
}
