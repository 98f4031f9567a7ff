//! What `check` has to say of the policies themselves. Pure.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use machineguard_engine::policy::{ExceptionUse, Policies, Policy, api, notices};
use machineguard_model::{Action, Finding, Object};
use machineguard_rules::shell_word;

use super::finding::{ObjectField, ReportedFinding};
use crate::engines::ConfiguredEngine;
use crate::manifests::input::is_on_disk;
use crate::manifests::{ObjectId, PolicyManifest};

/// Of a cluster's policies and those of `--policy`. `objects` is `None` if some are not known.
pub fn of_cluster<'o>(
    configured: &ConfiguredEngine,
    objects: Option<impl Iterator<Item = &'o Object>>,
) -> Vec<ReportedFinding> {
    let (policies, now) = (configured.engine.policies(), configured.engine.now());
    let usage = objects.map(|objects| {
        let mut usage = ExceptionUse::new(&policies, now);
        objects.for_each(|object| usage.observe(object));
        usage
    });
    let warnings = policies.iter().flat_map(|policy| {
        let mut findings = warnings(policy, &policies, now);
        findings.extend(usage.iter().flat_map(|it| it.notices(&policy.name, "in the cluster")));
        let file = configured.policy_files.iter().find(|it| it.policy.name == policy.name);
        findings.into_iter().map(move |finding| reported(policy, finding, file))
    });
    warnings.collect()
}

/// Follows a check of files.
#[derive(Default)]
pub struct PolicyWarnings<'a> {
    /// Of the policy files that have met an object. Several engines may each have read one.
    usage: BTreeMap<(&'a Path, &'a str), ExceptionUse>,
    among_manifests: Vec<PolicyManifest>,
    has_judged: bool,
}

impl<'a> PolicyWarnings<'a> {
    pub fn observe(&mut self, configured: &'a ConfiguredEngine, object: &Object) {
        self.has_judged = true;
        for file in configured.policy_files.iter().filter(|it| it.policy.has_exceptions()) {
            let policies = || Policies::from_iter([Arc::clone(&file.policy)]);
            let usage = self.usage.entry(key(file));
            usage
                .or_insert_with(|| ExceptionUse::new(&policies(), Timestamp::now()))
                .observe(object);
        }
    }

    pub fn add_manifests(&mut self, policies: &[PolicyManifest]) {
        self.among_manifests.extend_from_slice(policies);
    }

    /// `reports_unmatched` is whether the objects are enough to say that an exception has none.
    pub fn of_files(
        &self,
        engines: &[&ConfiguredEngine],
        reports_unmatched: bool,
    ) -> Vec<ReportedFinding> {
        let now = Timestamp::now();
        let applied = Vec::from_iter(engines.iter().map(|it| it.engine.policies()));
        let applied = || applied.iter().flat_map(|it| it.iter());
        let known = self.known_beside(applied());

        let mut all = Vec::new();
        let files = engines.iter().flat_map(|it| &it.policy_files).chain(&self.among_manifests);
        let mut seen = HashSet::new();
        for file @ PolicyManifest { policy, .. } in files.filter(|it| seen.insert(key(it))) {
            let mut findings = policy.exception_notices(&known, now);
            let usage = self.usage.get(&key(file)).filter(|_| reports_unmatched);
            findings.extend(usage.iter().flat_map(|it| it.notices(&policy.name, "in these files")));
            if self.has_judged && !applied().any(|it| it.is_same_as(policy)) {
                findings.push(not_applied(file));
            }
            all.extend(findings.into_iter().map(|finding| reported(policy, finding, Some(file))));
        }
        all
    }

    /// The cluster's objects are not among the files, so its exceptions need match none of them.
    pub fn of_stored(&self, configured: &ConfiguredEngine) -> Vec<ReportedFinding> {
        let (applied, now) = (configured.engine.policies(), Timestamp::now());
        let known = self.known_beside(applied.iter());
        let is_stored = |policy: &&Arc<Policy>| {
            configured.policy_files.iter().all(|file| file.policy.name != policy.name)
        };
        let all = applied.iter().filter(is_stored).flat_map(|policy| {
            warnings(policy, &known, now).into_iter().map(|it| reported(policy, it, None))
        });
        all.collect()
    }

    fn known_beside<'p>(&self, applied: impl Iterator<Item = &'p Arc<Policy>>) -> Policies {
        let written = self.among_manifests.iter().map(|it| Arc::clone(&it.policy));
        applied.cloned().chain(written).collect()
    }
}

fn key(file: &PolicyManifest) -> (&Path, &str) {
    (&file.origin.path, &file.policy.name)
}

fn warnings(policy: &Policy, known: &Policies, now: Timestamp) -> Vec<Finding> {
    let faults = policy.faults().into_iter().map(|fault| fault.into_finding(Action::Warn));
    faults.chain(policy.exception_notices(known, now)).collect()
}

fn not_applied(PolicyManifest { origin, .. }: &PolicyManifest) -> Finding {
    let remedy = if origin.rendered.is_none() && is_on_disk(&origin.name) {
        let file = shell_word(&origin.name);
        format!("To apply it, add `--policy {file}`, or list it in machineguard.toml.")
    } else {
        "To apply it, give `--policy` a file that holds it as it is rendered.".to_owned()
    };
    Finding {
        rule: notices::NOT_APPLIED.into(),
        action: Action::Warn,
        field: "metadata.name".to_owned(),
        value: String::new(),
        message: "the policy is valid, but was not applied to the other manifests".to_owned(),
        remedy: remedy.into(),
        source: None,
    }
}

fn reported(policy: &Policy, finding: Finding, file: Option<&PolicyManifest>) -> ReportedFinding {
    let (kind, name) = (api::KIND.to_owned(), policy.name.clone());
    let place = ObjectField {
        object: ObjectId { kind, name, ..ObjectId::default() },
        field: finding.field.clone(),
        position: file.map(|it| it.origin.locate(&it.document, &finding.field)),
    };
    ReportedFinding::at(place, finding)
}

/// A policy may be both in a file and stored. The warnings about files come first.
pub fn drop_repeats(findings: &mut Vec<ReportedFinding>) {
    let mut seen = HashSet::new();
    findings.retain(|ReportedFinding { place, message, .. }| {
        if place.object.kind != api::KIND {
            return true;
        }
        let what = (place.object.name.clone(), place.field.clone(), message.clone());
        let file = place.position.as_ref().map(|at| at.file.clone());
        let is_new = seen.insert((what.clone(), file));
        seen.insert((what, None));
        is_new
    });
}
