//! `check PATH…`: each manifest as the admission server would meet it in a `kubectl apply`.

use anyhow::Context;
use machineguard_engine::Verdict;
use machineguard_model::Object;
use machineguard_model::facts::{Cause, Unknown};

use super::apply::applied;
use super::report::Report;
use super::reviewer::{Reviewer, unchecked};
use super::stored::StoredObjects;
use crate::manifests::{Manifests, is_export};

struct Review {
    /// As it would be stored.
    object: Object,
    verdict: Verdict,
    is_update: bool,
}

/// `written` are the objects of `manifests.found`, in the same order.
pub async fn check(
    reviewer: &Reviewer<'_>,
    stored: &StoredObjects,
    manifests: Manifests,
    written: &[Object],
    report: &mut Report,
) -> anyhow::Result<()> {
    let Manifests { files, found, policies, skipped, errors } = manifests;
    let reviews = reviewer.each(written, |object| review(reviewer, stored, object)).await;
    report.errors.extend(errors);
    for (manifest, review) in found.iter().zip(reviews) {
        let Review { object, verdict, is_update } = review?;
        let failures = reviewer.failures(&object, &verdict);
        report.add(&object, verdict, &failures, Some(manifest));
        report.summary.updates += usize::from(is_update);
        report.summary.secrets_skipped |= reviewer.skips_secrets(&object);
    }
    report.summary.files += files;
    report.summary.objects += policies.len();
    for (kind, count) in skipped {
        *report.summary.skipped.entry(kind).or_default() += count;
    }
    Ok(())
}

async fn review(
    reviewer: &Reviewer<'_>,
    stored: &StoredObjects,
    written: &Object,
) -> anyhow::Result<Review> {
    let existing = stored.get(written);
    let is_export = is_export(&written.raw);
    if let Ok(Some(old)) = existing {
        let object = reviewer.with_content(written, applied(&old.raw, &written.raw));
        // Whoever checks an untouched export asks about the object, and not about an empty update.
        if !is_export || object.raw != old.raw {
            let verdict = reviewer.update(&object, old).await;
            return Ok(Review { object, verdict, is_update: true });
        }
    }
    let (object, mut verdict) = if is_export {
        (written.clone(), reviewer.as_stored(written).await)
    } else {
        reviewer.create(written).await.context("cannot apply the defaults")?
    };
    if let Err(reason) = existing {
        let why = Unknown::new(Cause::Unavailable, format!("whether this is an update: {reason}"));
        verdict.unchecked.push(unchecked("metadata.name", why));
    }
    Ok(Review { object, verdict, is_update: false })
}
