//! Carries out the state machine's decisions for one Machine, until it says to stop.

use anyhow::{Context as _, bail};
use jiff::Timestamp;
use kube::api::{DynamicObject, PostParams};
use machineguard_cluster::{resources, status_code};
use machineguard_model::{Kind, Object};
use serde_json::Value;

use super::drain::Drains;
use super::step::{self, Heard, Next, Outcome, Task, Trouble};
use super::tasks::perform;
use super::term::Scope;
use crate::context::Context;
use crate::objects;

const TOPIC: &str = "actuator";
/// Far more than the longest path, so only a Machine that others keep rewriting gets this far.
const MAX_STEPS: usize = 32;

/// The Machine as we left it and how things stand, unless it is gone.
pub async fn visit(
    cx: &Context,
    scope: &Scope,
    drains: &Drains,
    name: &str,
) -> anyhow::Result<Option<(Object, Outcome)>> {
    let read = || objects::get(cx, Kind::Machine, &scope.namespace, name);
    let Some(mut machine) = read().await? else { return Ok(None) };
    let (uid, mut heard) = (machine.metadata.uid.clone(), Heard::Nothing);
    for _ in 0..MAX_STEPS {
        // To write back or to launch from a part of a Machine would lose the rest.
        if let Some(why) = objects::too_large(&machine) {
            let message = format!("The actuator leaves this Machine alone: {why}.");
            let outcome = Outcome::Blocked(Trouble { reason: "TooLarge", message });
            report(cx, &machine, &outcome).await;
            return Ok(Some((machine, outcome)));
        }
        if machine.view.dispatch.platform() != Some(scope.platform) {
            return Ok(Some((machine, Outcome::Settled)));
        }
        let (cluster, grace) = (cx.engine.view().info(), scope.args.instance_grace);
        let decision = step::decide(&machine, &heard, &cluster, grace, Timestamp::now());
        let stored = match (store(cx, &machine, decision.machine).await?, decision.next) {
            (Some(stored), Next::Stop(outcome)) => {
                report(cx, &stored, &outcome).await;
                return Ok(Some((stored, outcome)));
            }
            (Some(stored), Next::Do(Task::Find)) => {
                heard = perform(cx, drains, &stored, Task::Find).await;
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
            heard = perform(cx, drains, &machine, task).await;
        }
    }
    bail!("the Machine keeps changing")
}

/// Writes the parts that differ. `None` if the Machine has changed or gone since it was read.
async fn store(cx: &Context, old: &Object, new: Value) -> anyhow::Result<Option<Object>> {
    let differs = |part| old.raw.get(part) != new.get(part);
    let (body, status) = (differs("metadata") || differs("spec"), differs("status"));
    let mut new: DynamicObject = serde_json::from_value(new)?;
    let api = resources::machine_api(&cx.client, Kind::Machine, &old.metadata.namespace);
    let params = PostParams { field_manager: Some(crate::NAME.to_owned()), dry_run: false };
    let write = async {
        if body {
            new.metadata = api.replace(old.name(), &params, &new).await?.metadata;
        }
        if status {
            new = api.replace_status(old.name(), &params, &new).await?;
        }
        kube::Result::Ok(new)
    };
    match write.await {
        Ok(new) => Ok(Some(resources::to_object(Kind::Machine, new, &cx.engine.view().info()))),
        Err(error) if matches!(status_code(&error), Some(404 | 409)) => Ok(None),
        Err(error) => Err(error).context("cannot write the Machine"),
    }
}

async fn report(cx: &Context, machine: &Object, outcome: &Outcome) {
    match outcome {
        Outcome::Settled => {}
        Outcome::Waiting(what) => tracing::debug!(name = machine.name(), what, "waiting"),
        Outcome::Blocked(trouble) | Outcome::Setback(trouble) => {
            let about = objects::reference(machine);
            if let Err(error) =
                cx.events.warn(&about, TOPIC, trouble.reason, &trouble.message).await
            {
                tracing::warn!(
                    name = machine.name(),
                    error = format!("{error:#}"),
                    "{}",
                    trouble.message
                );
            }
        }
    }
}
