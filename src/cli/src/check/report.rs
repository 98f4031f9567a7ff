//! What a run found, in the shape of `-o json`. Every output format is a view of this. Pure.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use machineguard_engine::{UncheckedField, Verdict};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::text::listed;
use machineguard_model::{Action, Finding, Object};
use serde::Serialize;

use super::changes::Change;
use super::failures::{Failure, Failures};
use super::finding::{ObjectField, ReportedFinding};
use super::manifest_review::Placed;
use super::readiness::Readiness;
use crate::cluster_name::ClusterName;
use crate::engines::ConfiguredEngine;
use crate::inventory::StaleInventories;
use crate::manifests::{Manifest, Manifests, NotChecked, ObjectId, ReadError};
use crate::status::Status;

const ABOUT_MISSING_SECRETS: [&str; 2] =
    ["credentials-secret-not-found", "user-data-secret-not-found"];

#[derive(Default, Serialize)]
pub struct Report {
    #[serde(skip_serializing_if = "ClusterName::is_unknown")]
    pub cluster: ClusterName,
    /// What a user of `kubectl` would see.
    pub findings: Vec<ReportedFinding>,
    /// What a policy only records.
    pub audited: Vec<ReportedFinding>,
    pub unchecked: Vec<Unchecked>,
    pub errors: Vec<ReadError>,
    /// What else a cluster holds, or may hold.
    #[serde(rename = "notExamined", skip_serializing_if = "Vec::is_empty")]
    pub not_examined: Vec<String>,
    /// Some of that makes machines in the namespaces that were asked for.
    #[serde(skip)]
    pub has_other_kinds: bool,
    /// The Git revision that the files were compared with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Against the cluster, or against `base`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    #[serde(flatten)]
    pub stale_inventories: StaleInventories,
    /// Of a cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Readiness>,
    pub summary: Summary,
    /// Until `concluded` puts them among the errors.
    #[serde(skip)]
    failures: Failures,
}

#[derive(Serialize)]
pub struct Unchecked {
    #[serde(flatten)]
    pub place: ObjectField,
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
    /// The objects that were judged as changes to those in the cluster, or in the base revision.
    pub updates: usize,
    /// The objects that were only read, for the links that lead through them.
    #[serde(skip_serializing_if = "is_zero")]
    pub linked: usize,
    pub denials: usize,
    pub warnings: usize,
    /// Documents of other kinds, counted by kind.
    pub skipped: BTreeMap<String, usize>,
    /// There was no cluster in which to look for the Secrets that the objects name.
    pub secrets_skipped: bool,
}

impl Report {
    pub fn add(
        &mut self,
        object: &Object,
        verdict: Verdict,
        failures: &[Failure],
        placed: Option<Placed<'_>>,
    ) {
        self.summary.objects += 1;
        self.add_verdict(object, verdict, failures, placed);
    }

    /// An object that no rule judges, with what there is to say of it all the same.
    pub fn add_linked(&mut self, object: &Object, findings: Vec<Finding>, placed: Placed<'_>) {
        self.summary.linked += 1;
        self.add_verdict(object, Verdict { findings, unchecked: Vec::new() }, &[], Some(placed));
    }

    /// An object that was not judged at all.
    pub fn add_left_out(&mut self, object: &Object, why: Unknown, manifest: Option<&Manifest>) {
        let position = manifest.map(|it| it.origin.locate(&it.document, "kind"));
        self.unchecked.push(Unchecked {
            place: ObjectField { object: ObjectId::of(object), field: String::new(), position },
            cause: why.cause.as_str(),
            reason: why.detail.to_string(),
        });
    }

    fn add_verdict(
        &mut self,
        object: &Object,
        verdict: Verdict,
        failures: &[Failure],
        placed: Option<Placed<'_>>,
    ) {
        let manifest = placed.map(|it| it.manifest);
        self.failures.count(failures);
        let located = |finding| ReportedFinding::new(object, finding, placed);
        let mut findings = Vec::from_iter(verdict.findings.into_iter().map(located));
        findings.sort_by_key(|it| it.place.position.as_ref().map(|at| (at.line, at.column)));
        for finding in findings {
            if self.failures.is_repeat(&finding, failures, self.findings.len()) {
                continue;
            }
            match finding.action {
                Action::Deny | Action::Warn => self.findings.push(finding),
                Action::Audit => self.audited.push(finding),
                Action::Off => {}
            }
        }
        // One entry per field and reason, however many rules ran into it.
        let keyed =
            |UncheckedField { field, unknown, .. }| ((field, unknown.detail), unknown.cause);
        let distinct = BTreeMap::from_iter(verdict.unchecked.into_iter().map(keyed));
        self.unchecked.extend(distinct.into_iter().map(|((field, reason), cause)| Unchecked {
            place: ObjectField::new(object, field, manifest),
            cause: cause.as_str(),
            reason: reason.to_string(),
        }));
    }

    /// All of a batch but the manifests that are judged.
    pub fn add_unjudged(&mut self, batch: Manifests) {
        self.summary.files += batch.files;
        self.summary.objects += batch.policies.len();
        for (kind, count) in batch.skipped {
            *self.summary.skipped.entry(kind).or_default() += count;
        }
        self.errors.extend(batch.errors);
        let unchecked = |NotChecked { object, position, reason, .. }| Unchecked {
            place: ObjectField { object, field: String::new(), position: Some(position) },
            cause: Cause::NotCovered.as_str(),
            reason,
        };
        self.unchecked.extend(batch.not_checked.into_iter().map(unchecked));
    }

    /// `applied` are the Secrets that the files bring, each as `namespace/name`.
    pub fn excuse_missing_secrets(&mut self, applied: &HashSet<String>) {
        for finding in self.findings.iter_mut().filter(|it| applied.contains(&it.value)) {
            if ABOUT_MISSING_SECRETS.contains(&finding.rule.as_str()) {
                finding.action = Action::Off;
            }
        }
    }

    /// Records what objects were judged against.
    pub fn add_source(&mut self, configured: &ConfiguredEngine) {
        self.cluster.add(configured);
        self.stale_inventories.add(&configured.stale_inventory);
    }

    /// After the last object.
    pub fn concluded(mut self) -> Self {
        let errors = std::mem::take(&mut self.failures).conclude(&mut self.findings);
        self.errors.extend(errors);
        self.findings.retain(|finding| finding.action != Action::Off);
        self.summary.denials = self.findings.iter().filter(|it| it.action == Action::Deny).count();
        self.summary.warnings = self.findings.len() - self.summary.denials;
        self
    }

    /// The objects that were not judged at all.
    pub fn unjudged(&self) -> impl Iterator<Item = &Unchecked> {
        self.unchecked.iter().filter(|it| it.place.field.is_empty())
    }

    /// The fields that were not checked, of the objects that were judged.
    pub fn unchecked_by_reason(&self) -> Vec<UncheckedGroup<'_>> {
        let mut by_reason: BTreeMap<_, Vec<&ObjectField>> = BTreeMap::new();
        let fields = self.unchecked.iter().filter(|it| !it.place.field.is_empty());
        for Unchecked { place, cause, reason } in fields {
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

    pub fn status(&self, strict: bool) -> Status {
        // What a failed command in a pipe, or a wrong folder or namespace, looks like.
        let saw_nothing = self.summary.objects == 0 && self.changes.is_empty();
        let is_gap = |it: &Unchecked| it.cause != Cause::Unsupported.as_str();
        let has_gaps = self.unchecked.iter().any(is_gap)
            || !self.stale_inventories.is_empty()
            || self.has_other_kinds;
        let has_doubts = self.readiness.as_ref().is_some_and(Readiness::has_doubts);
        if !self.errors.is_empty() {
            Status::Error
        } else if self.summary.denials > 0 {
            Status::Fault
        } else if strict && (saw_nothing || has_gaps || has_doubts) {
            Status::Incomplete
        } else {
            Status::Success
        }
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
