//! Asks the engine whether a replacement could launch.

use std::collections::BTreeSet;

use machineguard_engine::{Change, Engine, Request, Verdict, WaitLimit};
use machineguard_model::facts::Cause;
use machineguard_model::{Action, Finding, Kind, Object, names};
use machineguard_rules::{FACT_UNKNOWN, concerns_capacity, concerns_secret, defaults};
use serde_json::Value;

use super::plan::{NextAction, Plan, Proposal};
use crate::audit::is_permanent;
use crate::facts_from_now;

#[derive(Default)]
struct Concerns {
    obstacles: BTreeSet<String>,
    notes: BTreeSet<String>,
}

/// Adds to `plan` what admission would say of the new Machine, and what could not be checked.
pub async fn review(engine: &Engine, plan: &mut Plan) {
    let wait_limit = facts_from_now();
    let concerns = match &mut plan.action {
        NextAction::Create { manifest, .. } => of_successor(engine, manifest, wait_limit).await,
        NextAction::ChangeTemplate { commands, proposal, .. } => {
            let concerns = of_template(engine, proposal, wait_limit).await;
            commands.extend(proposal.command.clone().filter(|_| concerns.obstacles.is_empty()));
            concerns
        }
        NextAction::Resume { .. } | NextAction::Replaced { .. } => return,
    };
    plan.obstacles.extend(concerns.obstacles);
    plan.notes.extend(concerns.notes);
}

async fn of_successor(engine: &Engine, manifest: &Value, wait_limit: WaitLimit) -> Concerns {
    let cluster = engine.view().info();
    let read = |raw| Object::new(Kind::Machine, raw, names::DEFAULT_NAMESPACE, &cluster);
    let written = read(manifest.clone());
    let (patch, _) = engine.mutate(&written, "");
    let object = defaults::applied(&written, &patch).map_or(written, read);
    let request = Request { object: &object, change: Change::Create, user: "" };
    let verdict = engine.review(request, wait_limit).await;

    let mut concerns = Concerns::default();
    for finding in &verdict.findings {
        // Admission only warns of the quota, but the successor would wait for the old one's room.
        concerns.add(finding, concerns_capacity(&finding.rule));
    }
    concerns.notes.extend(unchecked(&verdict, |_| true));
    concerns
}

async fn of_template(engine: &Engine, proposal: &Proposal, wait_limit: WaitLimit) -> Concerns {
    let Proposal { set, changed, .. } = proposal;
    let review = |object, change| engine.review(Request { object, change, user: "" }, wait_limit);
    let mut concerns = Concerns::default();

    // An update is excused the faults that the set already has, so it is judged as if stored too.
    let as_stored = review(changed, Change::None).await;
    let as_update = review(changed, Change::Update { old: set }).await;
    let denials = as_update.with_action(Action::Deny);
    for finding in as_stored.findings.iter().chain(denials) {
        concerns.add(finding, false);
    }
    // Here the deletion comes first, so nothing but this check stands before the loss.
    concerns.obstacles.extend(unchecked(&as_stored, |cause| !is_permanent(cause)));
    concerns.notes.extend(unchecked(&as_stored, is_permanent));

    let one_more = i32::try_from(changed.wanted_machines() + 1).unwrap_or(i32::MAX);
    let grown = changed.scaled_to(one_more);
    let as_growth = review(&grown, Change::Update { old: changed }).await;
    // A worker frees the room for its like. A master stays until its replacement runs.
    let needs_room = set.kind == Kind::ControlPlaneMachineSet || set.launches != changed.launches;
    for finding in as_growth.findings.iter().filter(|it| concerns_capacity(&it.rule)) {
        concerns.add(finding, needs_room);
    }
    concerns
}

impl Concerns {
    fn add(&mut self, finding: &Finding, stops: bool) {
        // Admission only warns of a Secret, but the successor would wait for it.
        if stops || finding.action == Action::Deny || concerns_secret(&finding.rule) {
            self.obstacles.insert(finding.to_string());
        } else if finding.action == Action::Warn && finding.rule != FACT_UNKNOWN {
            self.notes.insert(finding.to_string());
        }
    }
}

/// From the unchecked fields, since findings leave out some causes.
fn unchecked(verdict: &Verdict, wanted: impl Fn(Cause) -> bool) -> impl Iterator<Item = String> {
    let unchecked = verdict.unchecked.iter().filter(move |it| wanted(it.unknown.cause));
    unchecked.map(|it| format!("not checked: {}: {}", it.field, it.unknown))
}
