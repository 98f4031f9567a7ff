//! What a run found, in the shape of `-o json`. Every output format is a view of this. Pure.

use std::collections::{BTreeMap, BTreeSet};

use machineguard_engine::{UncheckedField, Verdict};
use machineguard_model::documents::{Excerpt, Location};
use machineguard_model::text::listed;
use machineguard_model::{Action, Finding, Kind, Object, ObjectName};
use serde::{Serialize, Serializer};

use super::failures::{Failure, Failures};
use super::manifests::{KINDLESS, Manifest, ReadError};
use super::readiness::Readiness;

#[derive(Default, Serialize)]
pub struct Report {
    /// What a user of `kubectl` would see.
    pub findings: Vec<Reported>,
    /// What a policy only records.
    pub audited: Vec<Reported>,
    pub unchecked: Vec<Unchecked>,
    pub errors: Vec<ReadError>,
    /// The warning about an inventory that is too old.
    #[serde(rename = "staleInventory", skip_serializing_if = "Option::is_none")]
    pub stale_inventory: Option<String>,
    /// Of a cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Readiness>,
    pub summary: Summary,
    /// Until `concluded` puts them among the errors.
    #[serde(skip)]
    failures: Failures,
}

/// A field of an object.
#[derive(Serialize)]
pub struct Place {
    pub object: ObjectName,
    pub field: String,
    #[serde(flatten)]
    pub written: Option<Written>,
}

/// Where a field stands in a file.
#[derive(Serialize)]
pub struct Written {
    pub file: String,
    pub line: usize,
    pub column: usize,
    #[serde(skip)]
    pub excerpt: Option<Excerpt>,
}

#[derive(Serialize)]
pub struct Reported {
    #[serde(flatten)]
    pub place: Place,
    pub rule: String,
    #[serde(serialize_with = "lower_case")]
    pub action: Action,
    pub value: String,
    pub message: String,
    pub remedy: String,
}

#[derive(Serialize)]
pub struct Unchecked {
    #[serde(flatten)]
    pub place: Place,
    pub cause: &'static str,
    pub reason: String,
}

/// All that went unchecked for one reason.
pub struct UncheckedGroup<'a> {
    pub reason: &'a str,
    pub fields: String,
    pub objects: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub files: usize,
    pub objects: usize,
    /// The objects that were judged as changes to those in the cluster.
    pub updates: usize,
    pub denials: usize,
    pub warnings: usize,
    /// Documents of other kinds, counted by kind.
    pub skipped: BTreeMap<String, usize>,
    /// There was no cluster in which to look for the Secrets that the objects name.
    pub secrets_skipped: bool,
}

/// The exit status.
#[derive(Clone, Copy)]
pub enum Outcome {
    Passed = 0,
    Denied = 1,
    CouldNotLook = 2,
    Incomplete = 3,
}

impl Report {
    pub fn add(
        &mut self,
        object: &Object,
        verdict: Verdict,
        failures: &[Failure],
        manifest: Option<&Manifest>,
    ) {
        let place = |field| Place::new(object, field, manifest);
        self.summary.objects += 1;
        self.summary.denials += verdict.with_action(Action::Deny).count();
        self.failures.count(failures);
        for finding in reported(verdict.findings, place) {
            if self.failures.is_repeat(&finding, failures, self.findings.len()) {
                continue;
            }
            self.summary.warnings += usize::from(finding.action == Action::Warn);
            match finding.action {
                Action::Deny | Action::Warn => self.findings.push(finding),
                Action::Audit => self.audited.push(finding),
                Action::Off => {}
            }
        }
        self.unchecked.extend(distinct(verdict.unchecked).map(
            |UncheckedField { field, unknown, .. }| Unchecked {
                place: place(field),
                cause: unknown.cause.as_str(),
                reason: unknown.detail.to_string(),
            },
        ));
    }

    /// After the last object.
    pub fn concluded(mut self, stale_inventory: Option<String>) -> Self {
        let errors = std::mem::take(&mut self.failures).conclude(&mut self.findings);
        self.errors.extend(errors);
        Self { stale_inventory, ..self }
    }

    pub fn unchecked_by_reason(&self) -> Vec<UncheckedGroup<'_>> {
        let mut by_reason: BTreeMap<_, Vec<&Place>> = BTreeMap::new();
        for Unchecked { place, cause, reason } in &self.unchecked {
            by_reason.entry((cause, reason.as_str())).or_default().push(place);
        }
        let groups = by_reason.into_iter().map(|((_, reason), places)| {
            let fields: BTreeSet<_> = places.iter().map(|place| place.short_field()).collect();
            let objects: BTreeSet<_> = places.iter().map(|place| place.object.shown()).collect();
            let fields = Vec::from_iter(fields).join(", ");
            UncheckedGroup { reason, fields, objects: listed(objects) }
        });
        groups.collect()
    }

    pub fn outcome(&self, strict: bool) -> Outcome {
        // What a failed command in a pipe, or a wrong folder or namespace, looks like.
        let saw_nothing = self.summary.objects == 0
            && self
                .summary
                .skipped
                .keys()
                .all(|kind| [KINDLESS, "Status"].contains(&kind.as_str()));
        if !self.errors.is_empty() {
            Outcome::CouldNotLook
        } else if self.summary.denials > 0 {
            Outcome::Denied
        } else if strict && (saw_nothing || !self.unchecked.is_empty()) {
            Outcome::Incomplete
        } else {
            Outcome::Passed
        }
    }
}

impl Place {
    fn new(object: &Object, field: String, manifest: Option<&Manifest>) -> Self {
        let written = manifest.map(|Manifest { file, document, .. }| {
            let Location { position, excerpt } = document.locate(&field);
            Written { file: file.clone(), line: position.line, column: position.column, excerpt }
        });
        Self { object: ObjectName::of(object), field, written }
    }

    pub fn short_field(&self) -> &str {
        short_field(self.object.kind, &self.field)
    }
}

impl Reported {
    /// The object, the field and the fault, and on a second line the remedy.
    pub fn in_full(&self) -> String {
        let Self { place, message, remedy, .. } = self;
        let (kind, name) = (place.object.kind.as_str(), place.object.shown());
        format!("{kind} {name}: {}: {message}\n{remedy}", place.short_field()).trim_end().to_owned()
    }
}

/// A field as its providerSpec knows it, or in full if it lies outside.
pub fn short_field(kind: Kind, field: &str) -> &str {
    field.strip_prefix(&(kind.provider_field("") + ".")).unwrap_or(field)
}

/// In the order of the file.
fn reported(findings: Vec<Finding>, place: impl Fn(String) -> Place) -> Vec<Reported> {
    let mut reported: Vec<_> = findings
        .into_iter()
        .map(|Finding { rule, action, field, value, message, remedy }| Reported {
            place: place(field),
            rule: rule.into_owned(),
            action,
            value,
            message,
            remedy: remedy.into_owned(),
        })
        .collect();
    reported.sort_by_key(|finding| finding.place.written.as_ref().map(|at| (at.line, at.column)));
    reported
}

/// One gap per field and reason, however many rules ran into it.
fn distinct(unchecked: Vec<UncheckedField>) -> impl Iterator<Item = UncheckedField> {
    let by_key = unchecked
        .into_iter()
        .map(|skipped| ((skipped.field.clone(), skipped.unknown.detail.clone()), skipped));
    by_key.collect::<BTreeMap<_, _>>().into_values()
}

fn lower_case<S: Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(action.as_str())
}
