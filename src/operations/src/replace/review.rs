//! Asks the engine whether a successor could launch.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use machineguard_engine::{Change, Engine, Patience, Request};
use machineguard_model::{Action, Kind, Object, names};
use machineguard_rules::{FACT_UNKNOWN, QUOTA_EXCEEDED, defaults};

use super::plan::{Course, Plan};

const TIMEOUT: Duration = Duration::from_secs(20);

/// Adds to `plan` what admission would say of the successor, and what could not be checked.
pub async fn review(engine: &Engine, plan: &mut Plan) {
    let Course::Create { manifest, .. } = &plan.course else { return };
    let cluster = engine.view().info();
    let read = |raw| Object::new(Kind::Machine, raw, names::DEFAULT_NAMESPACE, &cluster);
    let written = read(manifest.clone());
    let (patch, _) = engine.mutate(&written, "");
    let object = defaults::applied(&written, &patch).map_or(written, read);
    let request = Request { object: &object, change: Change::Create, user: "" };
    let patience = Patience::Batch { since: Instant::now(), timeout: TIMEOUT };
    let verdict = engine.review(request, patience).await;

    for finding in &verdict.findings {
        // Admission only warns of the quota, but the successor would wait for the old one's room.
        if finding.action == Action::Deny || finding.rule == QUOTA_EXCEEDED.id {
            plan.obstacles.push(finding.to_string());
        } else if finding.action == Action::Warn && finding.rule != FACT_UNKNOWN {
            plan.notes.push(finding.to_string());
        }
    }
    // From the gaps, since findings leave out some causes, such as a lack of permission.
    let unknown =
        verdict.gaps.iter().map(|gap| format!("not checked: {}: {}", gap.field, gap.unknown));
    plan.notes.extend(unknown.collect::<BTreeSet<_>>());
}
