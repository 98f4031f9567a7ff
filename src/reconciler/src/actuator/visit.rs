//! Carries out the state machine's decisions for one Machine, until it says to stop.

use std::time::Duration;

use anyhow::{Context as _, bail};
use jiff::Timestamp;
use kube::api::{DynamicObject, PostParams};
use machineguard_cluster::{resources, status_code};
use machineguard_engine::{Compute, Progress};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{Kind, Object};
use serde_json::Value;

use super::step::{self, Heard, Next, Outcome, Task};
use super::term::Scope;
use super::{drain, user_data};
use crate::context::Context;
use crate::objects;

const TOPIC: &str = "actuator";
const CLOUD_TIMEOUT: Duration = Duration::from_secs(120);
/// Far more than the longest path, so only a Machine that others keep rewriting gets this far.
const MAX_STEPS: usize = 32;

/// The Machine as we left it and how things stand, unless it is gone.
pub async fn visit(
    cx: &Context,
    scope: &Scope,
    name: &str,
) -> anyhow::Result<Option<(Object, Outcome)>> {
    let read = || objects::get(cx, Kind::Machine, &scope.namespace, name);
    let Some(mut machine) = read().await? else { return Ok(None) };
    let (uid, mut heard) = (machine.metadata.uid.clone(), Heard::Nothing);
    for _ in 0..MAX_STEPS {
        if machine.dispatch.platform() != Some(scope.platform) {
            return Ok(Some((machine, Outcome::Settled)));
        }
        let decision = step::decide(&machine, &heard, scope.args.instance_grace, Timestamp::now());
        let stored = match (store(cx, &machine, decision.machine).await?, decision.next) {
            (Some(stored), Next::Stop(outcome)) => {
                report(cx, &stored, &outcome).await;
                return Ok(Some((stored, outcome)));
            }
            (Some(stored), Next::Do(Task::Find)) => {
                heard = perform(cx, &stored, Task::Find).await;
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
            heard = perform(cx, &machine, task).await;
        }
    }
    bail!("the Machine keeps changing")
}

async fn perform(cx: &Context, machine: &Object, task: Task) -> Heard {
    let cluster = cx.engine.view().info();
    let (name, instance_id) = (machine.name(), machine.bound_instance_id());
    match task {
        Task::Find => Heard::Found(ask(cx, machine, async |cloud| cloud.find(machine).await).await),
        Task::Create => {
            let create = async |cloud: &dyn Compute| {
                cloud.create(machine, &cluster, &user_data::read(cx, machine).await?).await
            };
            let created = ask(cx, machine, create).await;
            if let Ok(Progress::Done(instance)) = &created {
                tracing::info!(name, instance = instance.id, "created an instance");
            }
            Heard::Created(created)
        }
        Task::Maintain(instance) => Heard::Maintained(
            ask(cx, machine, async |cloud| cloud.maintain(machine, &cluster, &instance).await)
                .await,
        ),
        Task::Drain(node) => {
            Heard::Drained(drain::drain(&cx.client, &node, instance_id).await.map_err(text))
        }
        Task::Delete => {
            let deleted = ask(cx, machine, async |cloud| cloud.delete(machine).await).await;
            if deleted == Ok(Progress::Done(())) {
                tracing::info!(name, "nothing of the Machine is left in the cloud");
            }
            Heard::Deleted(deleted)
        }
        Task::DeleteNode(node) => Heard::NodeDeleted(
            drain::delete_node(&cx.client, &node, instance_id).await.map_err(text),
        ),
    }
}

fn text(error: anyhow::Error) -> String {
    format!("{error:#}")
}

async fn ask<T, E: From<Unknown>>(
    cx: &Context,
    machine: &Object,
    call: impl AsyncFnOnce(&dyn Compute) -> Result<T, E>,
) -> Result<T, E> {
    let unusable = |why| Unknown::new(Cause::NotCovered, why);
    let launch = machine.launches.first().ok_or_else(|| unusable("the providerSpec is no map"))?;
    let cloud = cx.engine.cloud(&launch.account)?;
    let compute = cloud.compute().ok_or_else(|| unusable("this cloud cannot be acted on"))?;
    let late = |_| Unknown::new(Cause::Timeout, "the cloud did not answer in time");
    tokio::time::timeout(CLOUD_TIMEOUT, call(compute)).await.map_err(late)?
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
                tracing::warn!(name = machine.name(), error = text(error), "{}", trouble.message);
            }
        }
    }
}
