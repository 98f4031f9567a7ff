//! Says in each MachinePolicy's status whether it is in force, and whether its exceptions are.

use std::sync::Arc;

use anyhow::bail;
use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use machineguard_cluster::{
    Error, PolicySnapshot, StoredPolicy, cannot, is_changed_or_gone, resources,
};
use machineguard_engine::policy::api::{Condition, MachinePolicyStatus};
use machineguard_engine::policy::{ExceptionUse, Policies, Problem, notices};
use machineguard_model::text::{one_line, shortened};
use machineguard_model::{Finding, Kind};
use machineguard_operations::Context;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::failures::Failures;
use crate::job::Job;

const VALID: &str = "Valid";
const EXCEPTIONS_CURRENT: &str = "ExceptionsCurrent";
const MAX_MESSAGE_CHARS: usize = 4000;
/// Each notice about an exception with its condition's reason, the most pressing first.
const REASONS: [(&str, &str); 4] = [
    (notices::EXCEPTION_RULE_UNKNOWN, "UnknownRule"),
    (notices::EXCEPTION_EXPIRED, "Expired"),
    (notices::EXCEPTION_EXPIRING, "Expiring"),
    (notices::EXCEPTION_UNMATCHED, "Unmatched"),
];

/// Holds what its last pass saw.
#[derive(Default)]
pub struct PolicyStatus(Mutex<Arc<PolicySnapshot>>);

#[async_trait]
impl Job for PolicyStatus {
    fn needs_infrastructure(&self) -> bool {
        false
    }

    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let snapshot = cx.cluster.policy_watch().current();
        *self.0.lock() = Arc::clone(&snapshot);
        if let Some(why) = &snapshot.unreadable {
            bail!("{why}");
        }
        let (now, mut failures) = (Timestamp::now(), Failures::default());
        let usage = exception_use(cx, &snapshot.valid, now).await;
        for (name, policy) in &snapshot.stored {
            let mut conditions = vec![validity(policy)];
            if let Some(compiled) = policy.compiled.iter().find(|it| it.has_exceptions()) {
                let mut notices = compiled.exception_notices(&snapshot.valid, now);
                notices.extend(usage.iter().flat_map(|it| it.notices(name, "in the cluster")));
                conditions.push(exceptions(&notices, usage.as_ref().err()));
            }
            if let Some(status) = new_status(policy, conditions, now) {
                failures.add(write(cx, policy, status).await);
            }
        }
        failures.add(usage.map(drop));
        failures.into_result()
    }

    async fn due_early(&self, cx: &Context) {
        cx.cluster.policy_watch().until(|snapshot| !Arc::ptr_eq(snapshot, &self.0.lock())).await;
    }
}

/// Lists no further than it must, and the Machine API's sets first, which most exceptions name.
async fn exception_use(
    cx: &Context,
    policies: &Policies,
    now: Timestamp,
) -> Result<ExceptionUse, Error> {
    let mut usage = ExceptionUse::new(policies, now);
    for kind in [Kind::MachineSet, Kind::ControlPlaneMachineSet, Kind::Machine] {
        for namespace in &cx.namespaces {
            let mut objects = cx.list(kind, namespace);
            while !usage.is_settled()
                && let Some(object) = objects.try_next().await?
            {
                usage.observe(&object);
            }
        }
    }
    let mut unlisted = Vec::new();
    for kind in Kind::reviewed() {
        if !usage.is_settled() {
            unlisted.extend(cx.tenants().each(kind, |object| usage.observe(&object)).await);
        }
    }
    match unlisted.pop().filter(|_| !usage.is_settled()) {
        Some(gap) => Err(Error::Unreadable(gap.why)),
        None => Ok(usage),
    }
}

fn validity(policy: &StoredPolicy) -> Condition {
    let joined =
        |problems: &[Problem]| Vec::from_iter(problems.iter().map(Problem::to_string)).join("; ");
    let (status, reason, message) = match (&policy.compiled, &*policy.faults) {
        (Ok(_), []) => ("True", "Compiled", "The policy is in force.".to_owned()),
        (Ok(_), faults) => {
            let message = "The policy is in force, but a new one would be refused.";
            ("True", "Faulty", format!("{message} {}", joined(faults)))
        }
        (Err(problems), _) => {
            ("False", "Invalid", format!("The policy is ignored. {}", joined(problems)))
        }
    };
    condition(VALID, status, reason, &message)
}

/// `unlisted` is why the objects are not known.
fn exceptions(notices: &[Finding], unlisted: Option<&Error>) -> Condition {
    let reason = REASONS.into_iter().find(|(rule, _)| notices.iter().any(|it| it.rule == *rule));
    let (status, reason, message) = match (reason, unlisted) {
        (Some((_, reason)), _) => {
            let lines = notices.iter().map(|it| format!("{}: {}", it.field, it.message));
            ("False", reason, Vec::from_iter(lines).join("; "))
        }
        (None, Some(error)) => ("Unknown", "NotChecked", error.to_string()),
        (None, None) => ("True", "Current", "Every exception matches an object.".to_owned()),
    };
    condition(EXCEPTIONS_CURRENT, status, reason, &message)
}

fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Condition {
    Condition {
        kind: kind.to_owned(),
        status: status.to_owned(),
        reason: reason.to_owned(),
        message: shortened(&one_line(message), MAX_MESSAGE_CHARS).into_owned(),
        ..Condition::default()
    }
}

/// `None` if the stored status says it all.
fn new_status(
    policy: &StoredPolicy,
    mut conditions: Vec<Condition>,
    now: Timestamp,
) -> Option<MachinePolicyStatus> {
    let stored = policy.object.data.get("status").map(MachinePolicyStatus::deserialize);
    let stored = stored.and_then(Result::ok).unwrap_or_default().conditions;
    for new in &mut conditions {
        let same = stored.iter().find(|old| old.kind == new.kind && old.status == new.status);
        new.observed_generation = policy.object.metadata.generation.unwrap_or_default();
        new.last_transition_time =
            same.map_or_else(|| format!("{now:.0}"), |old| old.last_transition_time.clone());
    }
    (stored != conditions).then_some(MachinePolicyStatus { conditions })
}

async fn write(
    cx: &Context,
    policy: &StoredPolicy,
    status: MachinePolicyStatus,
) -> Result<(), Error> {
    let name = policy.object.name_any();
    let patch = Patch::Merge(json!({
        "metadata": {"resourceVersion": policy.object.metadata.resource_version},
        "status": status,
    }));
    let api = resources::policy_api(&cx.client);
    match api.patch_status(&name, &PatchParams::default(), &patch).await {
        // It has changed meanwhile, which brings on another pass.
        Err(error) if is_changed_or_gone(&error) => Ok(()),
        written => written.map(drop).map_err(cannot(format!("write the status of {name}"))),
    }
}
