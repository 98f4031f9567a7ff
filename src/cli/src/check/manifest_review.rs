//! One manifest: a creation, an update or an export.

use machineguard_engine::Verdict;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{Action, Finding, Kind, Object};
use machineguard_rules::concerns_capacity;
use serde_json::{Value, json};

use super::base::Base;
use super::changes::Change;
use super::reviewer::{Reviewer, unchecked};
use crate::manifests::{Manifest, is_export};
use crate::project::{FileLinks, Sections};
use crate::stored::Stored;
use crate::stored::apply::applied;

/// What a manifest is applied over.
pub enum Before<'a> {
    /// There is no cluster and no earlier revision.
    NotAsked,
    /// With the reason.
    Unknown(String),
    Absent,
    Stored(&'a Stored),
    /// The manifest at an earlier revision.
    Manifest(Value),
    /// The same, where the overlay that applied it has dropped the base that still has it.
    Abandoned(Value),
}

/// A manifest, with what its links lead through before and after it is applied.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub manifest: &'a Manifest,
    pub sections: &'a Sections,
    pub base: Option<&'a Base>,
}

impl Placed<'_> {
    fn as_applied(&self, object: Object) -> Object {
        self.sections.link(self.manifest, object)
    }

    fn as_before(&self, object: Object) -> Object {
        let place = &self.manifest.origin.path;
        match self.base {
            Some(base) => base.link(self.sections, place, object),
            None => self.sections.link_through(&FileLinks::default(), place, object),
        }
    }
}

pub struct Review {
    /// As it would be stored.
    pub object: Object,
    pub verdict: Verdict,
    pub is_update: bool,
    pub change: Option<Change>,
    /// How many Machines a MachineSet has before the manifest is applied.
    pub existing: i64,
}

pub async fn review(
    reviewer: &Reviewer<'_>,
    written: &Object,
    before: Before<'_>,
    placed @ Placed { manifest, .. }: Placed<'_>,
) -> anyhow::Result<Review> {
    let mut review = judge(reviewer, written, before, placed).await?;
    let Verdict { findings, unchecked } = reviewer.dry_run(&review.object, &review.verdict).await;
    let findings = reviewer.engine.settled(&review.object, findings);
    review.verdict.extend(Verdict { findings, unchecked });
    if manifest.is_merged {
        excuse_absent_fields(&mut review.verdict, manifest);
    }
    Ok(review)
}

/// The object into which it is merged may have them.
fn excuse_absent_fields(verdict: &mut Verdict, manifest: &Manifest) {
    let why =
        Unknown::new(Cause::NotCovered, "its ACM policy leaves these to the cluster's object");
    let is_absent =
        |it: &mut Finding| it.action == Action::Deny && manifest.document.get(&it.field).is_none();
    let absent = verdict.findings.extract_if(.., is_absent);
    verdict.unchecked.extend(absent.map(|finding| unchecked(&finding.field, why.clone())));
}

async fn judge(
    reviewer: &Reviewer<'_>,
    written: &Object,
    before: Before<'_>,
    placed @ Placed { manifest, .. }: Placed<'_>,
) -> anyhow::Result<Review> {
    let with_content = |raw| placed.as_applied(reviewer.unlinked(written, raw));
    let drift = |stored: &Object| reviewer.engine.policies().drifting_tags(written, stored);
    let is_export = is_export(&written.raw);
    let existing = match &before {
        Before::Stored(stored) => reviewer.existing(&stored.object),
        Before::NotAsked | Before::Unknown(_) => reviewer.existing(written),
        Before::Absent | Before::Manifest(_) | Before::Abandoned(_) => 0,
    };
    match &before {
        Before::Stored(stored) => {
            let old = &placed.as_before(stored.object.clone());
            let object = with_content(stored.after_applying(written));
            // Whoever checks an untouched export asks about the object, and not about an empty update.
            if !is_export || object.raw != old.raw {
                let change = Change::update(old, &object, manifest);
                let mut verdict = reviewer.update(&object, old).await;
                verdict.findings.extend(drift(old));
                return Ok(Review { object, verdict, is_update: true, change, existing });
            }
        }
        Before::Manifest(earlier) | Before::Abandoned(earlier) => {
            let earlier = placed.as_before(reviewer.unlinked(written, earlier.clone()));
            let old = as_running(reviewer, &earlier)?;
            let change = Change::update(&earlier, written, manifest);
            // An untouched manifest is not blamed for lacking a default tag.
            let object = with_content(match earlier.raw == written.raw {
                true => old.raw.clone(),
                false => applied(&old.raw, &earlier.raw, &written.raw),
            });
            let mut verdict = reviewer.update(&object, &old).await;
            verdict.findings.extend(drift(&old));
            let change = change.filter(|_| matches!(before, Before::Manifest(_)));
            let existing = earlier.wanted_machines().max(0);
            return Ok(Review { object, verdict, is_update: true, change, existing });
        }
        Before::NotAsked | Before::Unknown(_) | Before::Absent => {}
    }
    let (object, mut verdict) = if is_export {
        let stored = if let Before::Stored(stored) = before { Some(&stored.object) } else { None };
        (
            written.clone(),
            reviewer.with_refusals(written, stored, reviewer.as_stored(written).await),
        )
    } else {
        reviewer.create(written).await?
    };
    // A creation counts every replica as new, and the sums only those that are missing.
    verdict.findings.retain(|finding| existing == 0 || !concerns_capacity(&finding.rule));
    verdict.findings.extend(drift(&object));
    if let Before::Unknown(reason) = &before {
        let why = Unknown::new(Cause::Unavailable, format!("whether this is an update: {reason}"));
        verdict.unchecked.push(unchecked("metadata.name", why));
    }
    let change = matches!(before, Before::Absent).then(|| Change::creation(&object, manifest));
    Ok(Review { object, verdict, is_update: false, change, existing })
}

/// What applying it changes of an object that is only read for its links.
pub fn change_of_linked(
    written: &Object,
    before: Before<'_>,
    placed: Placed<'_>,
) -> Option<Change> {
    let read = |raw| placed.sections.unlinked(written.kind, raw);
    match before {
        Before::Stored(stored) => {
            Change::update(&stored.object, &read(stored.after_applying(written)), placed.manifest)
        }
        Before::Manifest(earlier) => Change::update(&read(earlier), written, placed.manifest),
        Before::Absent => Some(Change::creation(written, placed.manifest)),
        Before::NotAsked | Before::Unknown(_) | Before::Abandoned(_) => None,
    }
}

/// What the cluster would have made of an earlier manifest.
fn as_running(reviewer: &Reviewer<'_>, earlier: &Object) -> anyhow::Result<Object> {
    if earlier.cluster_api().is_some() {
        return Ok(earlier.clone());
    }
    let mut raw = reviewer.with_defaults(earlier)?.raw;
    if let Some(fields) = raw.as_object_mut().filter(|_| earlier.kind == Kind::Machine) {
        fields.insert("status".to_owned(), json!({"nodeRef": {"name": earlier.name()}}));
    }
    Ok(reviewer.with_content(earlier, raw))
}
