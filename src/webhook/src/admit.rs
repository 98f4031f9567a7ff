//! Turns an admission request into a call of the engine.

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

use crate::admission_review::{Operation, Request, Target};
use crate::error::RequestError;
use crate::schedule::{Review, Scheduler};
use crate::{policy, tenant};

pub(crate) const OUTDATED: &str = "was checked against an outdated or partial view of the cluster";

pub(crate) fn mutate(engine: &Engine, request: &mut Request) -> (Patch, Verdict) {
    if request.target().tenant_kind().is_some() {
        return Default::default();
    }
    let (new, old) = (request.object.take(), request.old_object.take());
    // A default could overwrite the part that was not read.
    if new.as_ref().and_then(omitted_field).is_some() {
        return Default::default();
    }
    match (request.target(), request.operation) {
        (Target::Object(kind), Operation::Create) => {
            engine.mutate(&read(engine, request, kind, new), &request.user_info.username)
        }
        (Target::Object(kind @ Kind::Machine), Operation::Update) => {
            let [new, old] = [new, old].map(|raw| read(engine, request, kind, raw));
            (engine.mutate_update(&new, &old), Verdict::default())
        }
        _ => Default::default(),
    }
}

pub(crate) async fn validate(
    engine: &Arc<Engine>,
    scheduler: &Scheduler,
    request: &mut Request,
    deadline: Instant,
) -> Result<Verdict, RequestError> {
    if let Some(kind) = request.target().tenant_kind() {
        return Box::pin(tenant::validate(engine, scheduler, (kind, request), deadline)).await;
    }
    let (new, old) = (request.object.take(), request.old_object.take());
    let requester = Arc::new(request.take_requester());
    let read = |kind, raw| read(engine, request, kind, raw);
    let (object, old) = match (request.target(), request.operation) {
        (Target::Object(kind), Operation::Create) => (read(kind, new), None),
        (Target::Object(kind), Operation::Update) => (read(kind, new), Some(read(kind, old))),
        (Target::Object(kind @ Kind::Machine), Operation::Delete) => {
            drop(new);
            (read(kind, old), None)
        }
        (Target::Scale(kind), Operation::Update) => {
            let (new, old) = (replicas(new), replicas(old));
            // A Scale carries only the count, so it is judged as that edit of its parent.
            match engine.view().set(kind, &request.namespace, &request.name) {
                Fact::Found(parent) => (parent.scaled_to(new), Some(parent.scaled_to(old))),
                Fact::Unknown(why) if new > old => {
                    return Ok(unchecked("spec.replicas", "could not be checked", why));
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
    let deletes = request.operation == Operation::Delete;
    let user = request.user_info.username.clone();
    let review =
        Review { engine: Arc::clone(engine), object, old, deletes, user, requester, deadline };
    let read_failures = engine.view().read_failures();
    let warning = (!read_failures.is_empty() && !review.only_removes())
        .then(|| fact_unknown("spec", OUTDATED, &read_failures));
    let mut verdict = scheduler.run(&Arc::new(review)).await?;
    verdict.findings.extend(warning);
    Ok(verdict)
}

pub(crate) fn unchecked(field: &str, what: &str, why: Unknown) -> Verdict {
    Verdict { findings: vec![fact_unknown(field, what, &[why])], ..Verdict::default() }
}

pub(crate) fn fact_unknown(field: &str, what: &str, causes: &[Unknown]) -> Finding {
    Finding {
        rule: FACT_UNKNOWN.into(),
        action: Action::Warn,
        field: field.to_owned(),
        value: String::new(),
        message: format!("{what}: {}", listed(causes.iter().map(|cause| &cause.detail))),
        remedy: "Run `machineguard check` on it, and see the webhook's log.".into(),
        source: None,
    }
}

fn read(engine: &Engine, request: &Request, kind: Kind, raw: Option<Value>) -> Object {
    let cluster = engine.view().info();
    Object::new(kind, raw.unwrap_or_default(), &request.namespace, &cluster)
}

/// A Scale leaves out a count of zero.
pub(crate) fn replicas(scale: Option<Value>) -> i32 {
    scale
        .and_then(|scale| scale.pointer("/spec/replicas")?.as_i64()?.try_into().ok())
        .unwrap_or_default()
}
