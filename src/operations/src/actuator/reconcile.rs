//! Carries out the state machine's decisions for one Machine, until it says to stop.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::{DynamicObject, PostParams};
use machineguard_cluster::{self as cluster, RECONCILER_NAME, is_changed_or_gone, resources};
use machineguard_model::{Kind, Object, Platform};
use serde_json::Value;

use super::drain::Drains;
use super::state_machine::{self, Next, Outcome, Problem, Task, TaskResult};
use super::tasks::perform;
use crate::Context;

const TOPIC: &str = "actuator";
/// Far more than the longest path, so only a Machine that others keep rewriting gets this far.
const MAX_STEPS: usize = 32;

/// The Machines that one stock controller looks after.
pub struct Scope {
    pub namespace: String,
    pub platform: Platform,
    /// How long a new instance may be invisible.
    pub instance_grace: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("the Machine keeps changing")]
    KeepsChanging,
}

/// The Machine as we left it and the outcome, unless it is gone.
pub async fn reconcile(
    cx: &Context,
    scope: &Scope,
    drains: &Drains,
    name: &str,
) -> Result<Option<(Object, Outcome)>, Error> {
    let read = || cx.get(Kind::Machine, &scope.namespace, name);
    let Some(mut machine) = read().await? else { return Ok(None) };
    let (uid, mut result) = (machine.metadata.uid.clone(), TaskResult::None);
    for _ in 0..MAX_STEPS {
        // To write back or to launch from a part of a Machine would lose the rest.
        if let Some(why) = resources::too_large(&machine) {
            let message = format!("The actuator leaves this Machine alone: {why}.");
            let outcome = Outcome::Blocked(Problem { reason: "TooLarge", message });
            report(cx, &machine, &outcome).await;
            return Ok(Some((machine, outcome)));
        }
        if machine.platform() != Some(scope.platform) {
            return Ok(Some((machine, Outcome::Settled)));
        }
        let (cluster, grace) = (cx.cluster_info(), scope.instance_grace);
        let decision = state_machine::decide(&machine, &result, &cluster, grace, Timestamp::now());
        let stored = match (store(cx, &machine, decision.machine).await?, decision.next) {
            (Some(stored), Next::Stop(outcome)) => {
                report(cx, &stored, &outcome).await;
                return Ok(Some((stored, outcome)));
            }
            (Some(stored), Next::Do(Task::Find)) => {
                result = perform(cx, drains, &stored, Task::Find).await;
                machine = stored;
                continue;
            }
            (Some(stored), Next::Do(task)) => Some((stored, task)),
            (None, _) => None,
        };
        // A task that changes anything starts only from the Machine as it is now.
        let Some(fresh) = read().await?.filter(|fresh| fresh.metadata.uid == uid) else {
            return Ok(None);
        };
        machine = fresh;
        if let Some((stored, task)) = stored
            && stored.metadata.resource_version == machine.metadata.resource_version
        {
            result = perform(cx, drains, &machine, task).await;
        }
    }
    Err(Error::KeepsChanging)
}

/// Writes the parts that differ. `None` if the Machine has changed or gone since it was read.
async fn store(cx: &Context, old: &Object, new: Value) -> Result<Option<Object>, Error> {
    let differs = |part| old.raw.get(part) != new.get(part);
    let (body, status) = (differs("metadata") || differs("spec"), differs("status"));
    let api = resources::machine_api(&cx.client, Kind::Machine, &old.metadata.namespace);
    let params = PostParams { field_manager: Some(RECONCILER_NAME.to_owned()), dry_run: false };
    let write = async {
        let mut new: DynamicObject =
            serde_json::from_value(new).map_err(kube::Error::SerdeError)?;
        if body {
            new.metadata = api.replace(old.name(), &params, &new).await?.metadata;
        }
        if status {
            new = api.replace_status(old.name(), &params, &new).await?;
        }
        kube::Result::Ok(new)
    };
    match write.await {
        Ok(new) => Ok(Some(resources::to_object(Kind::Machine, new, &cx.cluster_info()))),
        Err(error) if is_changed_or_gone(&error) => Ok(None),
        Err(error) => Err(cluster::cannot("write the Machine")(error).into()),
    }
}

async fn report(cx: &Context, machine: &Object, outcome: &Outcome) {
    match outcome {
        Outcome::Settled => {}
        Outcome::Waiting(what) => tracing::debug!(name = machine.name(), what, "waiting"),
        Outcome::Blocked(Problem { reason, message })
        | Outcome::Retry(Problem { reason, message }) => {
            if let Err(error) = cx.events_of(machine, TOPIC).warn(reason, message).await {
                tracing::warn!(name = machine.name(), %error, "{message}");
            }
        }
    }
}
