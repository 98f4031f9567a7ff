//! Turns an admission request into a question for the engine.

use std::sync::Arc;
use std::time::Instant;

use json_patch::Patch;
use machineguard_engine::{Engine, Verdict};
use machineguard_model::bounded::omitted_field;
use machineguard_model::facts::{Fact, Unknown};
use machineguard_model::memory::footprint;
use machineguard_model::text::listed;
use machineguard_model::{Action, Finding, Kind, Object};
use machineguard_rules::FACT_UNKNOWN;
use serde_json::Value;

use crate::refusal::Refusal;
use crate::review::{Operation, Request, Target};
use crate::schedule::Review;
use crate::{Webhook, policy};

pub(crate) fn mutate(
    engine: &Engine,
    head: &Request,
    new: Option<Value>,
    old: Option<Value>,
) -> (Patch, Verdict) {
    // A default could overwrite the part that was not read.
    if new.as_ref().and_then(omitted_field).is_some() {
        return Default::default();
    }
    match (head.target(), head.operation) {
        (Target::Object(kind), Operation::Create) => {
            engine.mutate(&read(engine, head, kind, new), &head.user_info.username)
        }
        (Target::Object(kind @ Kind::Machine), Operation::Update) => {
            let [new, old] = [new, old].map(|raw| read(engine, head, kind, raw));
            (engine.mutate_update(&new, &old), Verdict::default())
        }
        _ => Default::default(),
    }
}

pub(crate) async fn validate(
    Webhook { engine, scheduler, .. }: &Webhook,
    head: &Request,
    new: Option<Value>,
    old: Option<Value>,
    deadline: Instant,
) -> Result<Verdict, Refusal> {
    let (object, old) = match (head.target(), head.operation) {
        (Target::Object(kind), Operation::Create) => (read(engine, head, kind, new), None),
        (Target::Object(kind), Operation::Update) => {
            (read(engine, head, kind, new), Some(read(engine, head, kind, old)))
        }
        (Target::Object(kind @ Kind::Machine), Operation::Delete) => {
            drop(new);
            (read(engine, head, kind, old), None)
        }
        (Target::Scale(kind), Operation::Update) => {
            let (new, old) = (replicas(new), replicas(old));
            // A Scale carries only the count, so it is judged as that edit of its parent.
            match engine.view().set(kind, &head.namespace, &head.name) {
                Fact::Found(parent) => (parent.scaled_to(new), Some(parent.scaled_to(old))),
                Fact::Unknown(why) if new > old => {
                    let findings = vec![unsure("spec.replicas", "could not be checked", &[why])];
                    return Ok(Verdict { findings, ..Verdict::default() });
                }
                Fact::Unknown(_) | Fact::Absent => return Ok(Verdict::default()),
            }
        }
        (Target::Policy, operation) => {
            let bytes = new.iter().chain(&old).map(footprint).sum();
            return scheduler.wait_for(policy::validate(operation, new, old), || bytes).await;
        }
        _ => return Ok(Verdict::default()),
    };
    let deletes = head.operation == Operation::Delete;
    let user = head.user_info.username.clone();
    let review = Review { engine: Arc::clone(engine), object, old, deletes, user, deadline };
    let read_failures = engine.view().read_failures();
    let warning = (!read_failures.is_empty() && !review.only_removes()).then(|| {
        unsure(
            "spec",
            "was checked against an outdated or partial view of the cluster",
            &read_failures,
        )
    });
    let mut verdict = scheduler.run(review).await?;
    verdict.findings.extend(warning);
    Ok(verdict)
}

fn unsure(field: &str, what: &str, causes: &[Unknown]) -> Finding {
    Finding {
        rule: FACT_UNKNOWN.into(),
        action: Action::Warn,
        field: field.to_owned(),
        value: String::new(),
        message: format!("{what}: {}", listed(causes.iter().map(|cause| &cause.detail))),
        remedy: "Run `machineguard check` on it, and see the webhook's log.".into(),
    }
}

fn read(engine: &Engine, head: &Request, kind: Kind, raw: Option<Value>) -> Object {
    Object::new(kind, raw.unwrap_or_default(), &head.namespace, &engine.view().info())
}

/// A Scale leaves out a count of zero.
fn replicas(scale: Option<Value>) -> i32 {
    scale
        .and_then(|scale| scale.pointer("/spec/replicas")?.as_i64()?.try_into().ok())
        .unwrap_or_default()
}
