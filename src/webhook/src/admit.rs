//! Turns an admission request into a question for the engine.

use std::sync::Arc;
use std::time::Instant;

use json_patch::Patch;
use machineguard_engine::{Change, Engine, Patience, Verdict};
use machineguard_model::{Kind, Object};
use machineguard_policy::TIME_FOR_EXPRESSIONS;
use serde_json::Value;
use tokio::task::JoinError;
use tokio::time::timeout_at;

use crate::review::{Operation, Request, Target};
use crate::{Webhook, policy};

pub(crate) fn mutate(engine: &Engine, head: &Request, object: Option<Value>) -> (Patch, Verdict) {
    match (head.target(), head.operation) {
        (Target::Object(kind), Operation::Create) => {
            engine.mutate(&read(engine, head, kind, object), &head.user_info.username)
        }
        _ => Default::default(),
    }
}

pub(crate) async fn validate(
    Webhook { engine, slow_lane, .. }: &Webhook,
    head: &Request,
    new: Option<Value>,
    old: Option<Value>,
    deadline: Instant,
) -> Result<Verdict, JoinError> {
    let (object, old) = match (head.target(), head.operation) {
        (Target::Object(kind), Operation::Create) => (read(engine, head, kind, new), None),
        (Target::Object(kind), Operation::Update) => {
            (read(engine, head, kind, new), Some(read(engine, head, kind, old)))
        }
        (Target::Object(kind @ Kind::Machine), Operation::Delete) => {
            (read(engine, head, kind, old), None)
        }
        (Target::Scale(kind), Operation::Update) => {
            // A Scale carries only the count, so it is judged as that edit of its parent.
            let sets = engine.view().sets(&head.namespace);
            let Some(parent) = sets.iter().find(|set| set.kind == kind && set.name() == head.name)
            else {
                return Ok(Verdict::default());
            };
            (parent.scaled_to(replicas(new)), Some(parent.scaled_to(replicas(old))))
        }
        (Target::Policy, operation) => return Ok(policy::validate(operation, new, old).await),
        _ => return Ok(Verdict::default()),
    };
    let deletes = head.operation == Operation::Delete;
    let user = head.user_info.username.clone();
    let review = Review { engine: Arc::clone(engine), object, old, deletes, user, deadline };
    if deletes || !engine.runs_expressions(&review.object) {
        return Ok(review.run().await);
    }
    let review = Arc::new(review);
    let queued = Arc::clone(&review);
    let aside = slow_lane.run(async move { queued.run().await });
    match timeout_at((deadline + TIME_FOR_EXPRESSIONS).into(), aside).await {
        Ok(verdict) => verdict,
        // Later reviews hold the lane. This late, no expression runs and nothing is waited for.
        Err(_) => Ok(review.run().await),
    }
}

struct Review {
    engine: Arc<Engine>,
    object: Object,
    old: Option<Object>,
    deletes: bool,
    user: String,
    deadline: Instant,
}

impl Review {
    async fn run(&self) -> Verdict {
        let change = match &self.old {
            Some(old) => Change::Update { old },
            None if self.deletes => Change::Delete,
            None => Change::Create,
        };
        let request =
            machineguard_engine::Request { object: &self.object, change, user: &self.user };
        self.engine.review(request, Patience::Admission { deadline: self.deadline }).await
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
