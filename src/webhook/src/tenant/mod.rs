//! Reviews an object of Cluster API or HyperShift, so that the verdict does not depend on how far
//! the watches have come.

mod chain;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use machineguard_engine::{Engine, TenantReader, Verdict};
use machineguard_model::facts::{Fact, Unknown};
use machineguard_model::{Action, ClusterInfo, Kind, Object, ObjectName, SecretRef};
use serde_json::{Value, json};
use tokio::time::timeout_at;

use crate::admission_review::{Operation, Request, Target};
use crate::admit::{OUTDATED, fact_unknown, replicas, unchecked};
use crate::error::RequestError;
use crate::schedule::{Review, Scheduler};
use chain::{Chain, Reread};

/// The least time that the API server gets, though the cloud has used up the rest.
const LEAST_WAIT: Duration = Duration::from_millis(200);

pub(crate) async fn validate(
    engine: &Arc<Engine>,
    scheduler: &Scheduler,
    (kind, request): (Kind, &mut Request),
    deadline: Instant,
) -> Result<Verdict, RequestError> {
    let (new, old) = (request.object.take().unwrap_or_default(), request.old_object.take());
    let requester = request.take_requester();
    let (request, view) = (&*request, engine.view());
    if !matches!(request.operation, Operation::Create | Operation::Update) {
        return Ok(Verdict::default());
    }
    let reader = view.tenant_reader();
    if let Some(Err(why)) = reader.map(|it| it.require(kind.family(), &request.namespace)) {
        let mut verdict = unchecked("spec", "was not checked", why);
        let remedy = "Give the server that flag, or send it no such requests.";
        verdict.findings.iter_mut().for_each(|finding| finding.remedy = remedy.into());
        return Ok(verdict);
    }
    let (chain, info, begun) = (Chain::new(view), view.info(), Instant::now());
    let admission = Admission { engine, reader, request, kind, chain, info, begun, deadline };
    let (new, old) = match request.target() {
        // Boxed, like the other rare paths, so that a usual review moves few bytes.
        Target::Scale(_) => {
            match Box::pin(admission.scaled(replicas(Some(new)), replicas(old))).await {
                Ok(edit) => edit,
                Err(verdict) => return Ok(verdict),
            }
        }
        _ => (new, old.filter(|_| request.operation == Operation::Update)),
    };
    let review = Review {
        engine: Arc::clone(engine),
        object: admission.linked(new),
        old: old.map(|old| admission.linked(old)),
        deletes: false,
        user: request.user_info.username.clone(),
        requester: Arc::new(requester),
        deadline,
    };
    admission.run(scheduler, Arc::new(review)).await
}

struct Admission<'a> {
    engine: &'a Engine,
    /// `None` without a cluster.
    reader: Option<&'a dyn TenantReader>,
    request: &'a Request,
    kind: Kind,
    chain: Chain<'a>,
    info: Arc<ClusterInfo>,
    begun: Instant,
    deadline: Instant,
}

impl Admission<'_> {
    async fn run(
        &self,
        scheduler: &Scheduler,
        mut review: Arc<Review>,
    ) -> Result<Verdict, RequestError> {
        let Some(reader) = self.reader else { return scheduler.run(&review).await };
        loop {
            let is_whole = self.chain.is_whole() && self.missing_secrets(&review).is_empty();
            if !is_whole && may_wait(&review) {
                let completed = Box::pin(self.completed(reader, Arc::clone(&review)));
                review = scheduler.wait_as(&review, completed).await?;
            }
            let mut verdict = scheduler.run(&review).await?;
            if verdict.is_denied() {
                let has_changed = Box::pin(self.has_changed(reader, &review));
                if scheduler.wait_as(&review, has_changed).await? {
                    review = self.relinked(&review);
                    continue;
                }
                self.chain.doubt().into_iter().for_each(|why| lift_denials(&mut verdict, why));
            }
            let failure = reader.policy_failure().filter(|_| !review.only_removes());
            verdict.findings.extend(failure.map(|why| fact_unknown("spec", OUTDATED, &[why])));
            return Ok(verdict);
        }
    }

    /// With what was written too recently for the watches to have it.
    async fn completed(&self, reader: &dyn TenantReader, mut review: Arc<Review>) -> Arc<Review> {
        let (tenant, until) = ((reader, &*self.request.namespace), self.halfway());
        while self.chain.reread(Reread::WhatIsMissing, tenant, until).await {
            review = self.relinked(&review);
        }
        if may_wait(&review) {
            self.reread_secrets(reader, self.missing_secrets(&review), until).await;
        }
        review
    }

    /// Whether the API server has news of anything that the verdict rests on.
    async fn has_changed(&self, reader: &dyn TenantReader, review: &Review) -> bool {
        let until = self.deadline.max(Instant::now() + LEAST_WAIT);
        let tenant = (reader, &*self.request.namespace);
        let (objects, secrets) = tokio::join!(
            self.chain.reread(Reread::Everything, tenant, until),
            self.reread_secrets(reader, secrets_of(review).collect(), until),
        );
        objects || secrets
    }

    /// Gives whether any has changed.
    async fn reread_secrets(
        &self,
        reader: &dyn TenantReader,
        secrets: BTreeSet<&SecretRef>,
        until: Instant,
    ) -> bool {
        let current = || Vec::from_iter(secrets.iter().map(|it| self.engine.view().secret(it)));
        let (before, mut reads) = (current(), Vec::new());
        for secret in &secrets {
            reads.push(reader.read_secret(&self.request.namespace, secret, self.begun));
        }
        timeout_at(until.into(), join_all(reads)).await.ok();
        current() != before
    }

    fn missing_secrets<'r>(&self, review: &'r Review) -> BTreeSet<&'r SecretRef> {
        let view = self.engine.view();
        secrets_of(review).filter(|it| !matches!(view.secret(it), Fact::Found(_))).collect()
    }

    /// A Scale carries only the count, so it is judged as that edit of its parent. Fails with the
    /// verdict if there is no parent to judge.
    async fn scaled(&self, new: i32, old: i32) -> Result<(Value, Option<Value>), Verdict> {
        let Request { namespace, name, user_info, .. } = self.request;
        let mut parent = self.engine.view().set(self.kind, namespace, name);
        let by_controller = match &parent {
            Fact::Found(parent) => self.engine.is_controller(&user_info.username, parent),
            _ => {
                let named = self.read(json!({"metadata": {"name": name}}));
                self.engine.is_controller(&user_info.username, &named)
            }
        };
        let may_wait = new > old && !by_controller;
        if let Some(reader) = self.reader.filter(|_| may_wait) {
            let name = ObjectName::new(self.kind, namespace, name);
            let read = timeout_at(self.halfway().into(), reader.get(namespace, &name)).await;
            if let Ok(Ok(current)) = read {
                parent = current.map_or(Fact::Absent, |it| Fact::Found(Arc::new(it)));
            }
        }
        let with_replicas = |parent: &Object, count| parent.scaled_to(count).raw;
        match parent {
            Fact::Found(it) => Ok((with_replicas(&it, new), Some(with_replicas(&it, old)))),
            Fact::Unknown(why) if may_wait => {
                Err(unchecked("spec.replicas", "could not be checked", why))
            }
            Fact::Unknown(_) | Fact::Absent => Err(Verdict::default()),
        }
    }

    /// Leaves the other half of the time to the cloud.
    fn halfway(&self) -> Instant {
        let now = Instant::now();
        now + (self.deadline.saturating_duration_since(now) / 2).max(LEAST_WAIT)
    }

    fn read(&self, raw: Value) -> Object {
        Object::new(self.kind, raw, &self.request.namespace, &self.info)
    }

    fn linked(&self, raw: Value) -> Object {
        self.read(raw).linked(&self.chain, &self.info, self.engine.now())
    }

    fn relinked(&self, review: &Review) -> Arc<Review> {
        Arc::new(Review {
            engine: Arc::clone(&review.engine),
            object: self.linked(review.object.raw.clone()),
            old: review.old.as_ref().map(|old| self.linked(old.raw.clone())),
            user: review.user.clone(),
            requester: Arc::clone(&review.requester),
            ..*review
        })
    }
}

/// Whether it asks for a launch, and is none of the writes that are never kept waiting.
fn may_wait(review: &Review) -> bool {
    let Review { object, old, engine, user, .. } = review;
    let asks_for_a_launch = old.as_ref().is_none_or(|old| {
        // While a link is broken, both lack launches, and only these differ.
        let [body, old_body] = [object, old].map(|it| it.cluster_api().map(|view| &view.own.body));
        object.wanted_machines() > old.wanted_machines()
            || (object.wanted_machines() == old.wanted_machines() && body != old_body)
            || object.launches != old.launches
    });
    asks_for_a_launch
        && !object.is_paused()
        && !object.is_deleting()
        && !engine.is_controller(user, object)
}

fn secrets_of(review: &Review) -> impl Iterator<Item = &SecretRef> {
    let accounts = review.object.launches.iter().map(|launch| &launch.account);
    accounts.filter(|it| it.is_open() && it.secret.can_exist()).map(|it| &it.secret)
}

fn lift_denials(verdict: &mut Verdict, why: Unknown) {
    verdict.findings.iter_mut().for_each(|it| it.action = it.action.min(Action::Warn));
    let what = "was not denied, since what it links to may have changed";
    verdict.findings.push(fact_unknown("spec", what, &[why]));
}
