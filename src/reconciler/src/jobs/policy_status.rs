//! Says in each MachinePolicy's status whether it is in force.

use std::sync::Arc;

use anyhow::bail;
use async_trait::async_trait;
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use machineguard_cluster::{
    Error, PolicySnapshot, StoredPolicy, cannot, is_changed_or_gone, resources,
};
use machineguard_engine::policy::api::{Condition, MachinePolicyStatus};
use machineguard_model::text::shortened;
use machineguard_operations::Context;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use crate::failures::Failures;
use crate::job::Job;

const VALID: &str = "Valid";
const MAX_MESSAGE_CHARS: usize = 4000;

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
        let mut failures = Failures::default();
        for policy in snapshot.stored.values() {
            if let Some(condition) = new_condition(policy) {
                failures.add(write(cx, policy, condition).await);
            }
        }
        failures.into_result()
    }

    async fn due_early(&self, cx: &Context) {
        cx.cluster.policy_watch().until(|snapshot| !Arc::ptr_eq(snapshot, &self.0.lock())).await;
    }
}

/// `None` if the stored condition says it all.
fn new_condition(policy: &StoredPolicy) -> Option<Condition> {
    let stored = policy.object.data.get("status").map(MachinePolicyStatus::deserialize);
    let stored = stored.and_then(Result::ok).unwrap_or_default();
    let stored = stored.conditions.iter().find(|condition| condition.kind == VALID);
    let (status, reason, message) = match &policy.compiled {
        Ok(_) => ("True", "Compiled", "The policy is in force.".to_owned()),
        Err(problems) => {
            let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
            ("False", "Invalid", format!("The policy is ignored. {}", problems.join("; ")))
        }
    };
    let condition = Condition {
        kind: VALID.to_owned(),
        status: status.to_owned(),
        reason: reason.to_owned(),
        message: shortened(&message, MAX_MESSAGE_CHARS).into_owned(),
        observed_generation: policy.object.metadata.generation.unwrap_or_default(),
        last_transition_time: stored.filter(|stored| stored.status == status).map_or_else(
            || format!("{:.0}", Timestamp::now()),
            |stored| stored.last_transition_time.clone(),
        ),
    };
    (stored != Some(&condition)).then_some(condition)
}

async fn write(cx: &Context, policy: &StoredPolicy, condition: Condition) -> Result<(), Error> {
    let name = policy.object.name_any();
    let patch = Patch::Merge(json!({
        "metadata": {"resourceVersion": policy.object.metadata.resource_version},
        "status": MachinePolicyStatus { conditions: vec![condition] },
    }));
    let api = resources::policy_api(&cx.client);
    match api.patch_status(&name, &PatchParams::default(), &patch).await {
        // It has changed meanwhile, which brings on another pass.
        Err(error) if is_changed_or_gone(&error) => Ok(()),
        written => written.map(drop).map_err(cannot(format!("write the status of {name}"))),
    }
}
