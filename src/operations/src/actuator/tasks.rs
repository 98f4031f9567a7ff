//! Performs the state machine's tasks, each behind the checks that keep it to the Machine's own
//! instance.

use std::time::Duration;

use machineguard_cloud::{Compute, Instance, Progress};
use machineguard_cluster::explain;
use machineguard_model::Object;
use machineguard_model::facts::{Cause, Unknown};

use super::drain::{self, Drains};
use super::state_machine::{self, Task, TaskResult};
use super::user_data;
use crate::diagnosis::{InstanceRecords, SharedInstance, confirm_absence, recorded_location};
use crate::{Context, in_time};

const TASK_TIMEOUT: Duration = Duration::from_secs(120);

pub async fn perform(cx: &Context, drains: &Drains, machine: &Object, task: Task) -> TaskResult {
    let cluster = cx.cluster_info();
    match task {
        Task::Find => {
            find(cx, machine).await.unwrap_or_else(|unknown| TaskResult::Found(Err(unknown)))
        }
        Task::Create => {
            let create = async |cloud: &dyn Compute| {
                // An instance would keep for good what it lacked: a virtual IP, or a tag on a volume.
                if let Some(failure) = cx.cluster.infrastructure_failure() {
                    return Err(failure.into());
                }
                cloud.create(machine, &cluster, &user_data::read(cx, machine).await?).await
            };
            let created = call_cloud(cx, machine, create).await;
            if let Ok(Progress::Done(instance)) = &created {
                tracing::info!(
                    name = machine.name(),
                    instance = instance.id,
                    "created an instance"
                );
            }
            TaskResult::Created(created)
        }
        Task::Maintain(instance) => TaskResult::Maintained(
            call_cloud(cx, machine, async |cloud| {
                cloud.maintain(machine, &cluster, &instance).await
            })
            .await,
        ),
        Task::Drain(node) => match other_claims(cx, machine).await {
            Ok((_, Some(shared))) => TaskResult::Shared(shared),
            Ok((_, None)) => TaskResult::Drained(
                drains.drain(&cx.client, machine, &node).await.map_err(|error| error.to_string()),
            ),
            Err(unknown) => TaskResult::Drained(Err(unknown.to_string())),
        },
        Task::Delete => {
            delete(cx, machine).await.unwrap_or_else(|unknown| TaskResult::Deleted(Err(unknown)))
        }
        Task::DeleteNode(node) => TaskResult::NodeDeleted(match other_claims(cx, machine).await {
            // The Node is left to the last Machine that records its instance.
            Ok((_, Some(_))) => Ok(()),
            Ok((_, None)) => drain::delete_node(&cx.client, &node, machine.instance_id())
                .await
                .map_err(|error| error.to_string()),
            Err(unknown) => Err(unknown.to_string()),
        }),
    }
}

async fn find(cx: &Context, machine: &Object) -> Result<TaskResult, Unknown> {
    let found = call_cloud(cx, machine, async |cloud| instances(cloud, machine).await).await?;
    let own = state_machine::own_instance(machine, &found);
    if let Some(id) = own.map(|own| own.id.as_str()).or(machine.bound_instance_id())
        && !own.is_some_and(|own| is_established(machine, own))
        && let Some(shared) = records(cx).await?.shared(machine, id, own.map(|own| &*own.name))
        && !shared.is_original
    {
        // A copy that is being deleted has nothing to wait for.
        return Ok(if machine.is_deleting() {
            TaskResult::Found(Ok(found))
        } else {
            TaskResult::Shared(shared)
        });
    }
    if own.is_none() && recorded_location(machine).is_none() {
        // With no record of where to look, only the Node can tell that this is the wrong place.
        let ready = drain::has_ready_node(&cx.client, machine).await;
        if ready.map_err(|error| Unknown::new(Cause::Unavailable, error.to_string()))? {
            let detail = "the cloud does not show the instance, but its Node is Ready. The \
                credentials may be for another account, project or region";
            return Err(Unknown::new(Cause::Credentials, detail));
        }
    }
    Ok(TaskResult::Found(Ok(found)))
}

/// Spares a listing of every Machine at each reconcile. A copy has another name, or no status.
fn is_established(machine: &Object, instance: &Instance) -> bool {
    machine.instance_id() == Some(&instance.id)
        && machine.name() == instance.name
        && !machine.machine_api().status.addresses.is_empty()
}

async fn delete(cx: &Context, machine: &Object) -> Result<TaskResult, Unknown> {
    let (records, shared) = other_claims(cx, machine).await?;
    if let Some(shared) = shared.filter(|shared| shared.is_original) {
        return Ok(TaskResult::Shared(shared));
    }
    let delete = async |cloud: &dyn Compute| {
        if recorded_location(machine).is_some() {
            instances(cloud, machine).await?;
        }
        cloud.delete(machine, &records.of_others(machine)).await
    };
    let progress = call_cloud(cx, machine, delete).await?;
    if progress == Progress::Done(()) {
        tracing::info!(name = machine.name(), "nothing of the Machine is left in the cloud");
    }
    Ok(TaskResult::Deleted(Ok(progress)))
}

/// For a Machine that is being deleted. The cloud is asked only if another records its instance,
/// so that a drain does not depend on it.
async fn other_claims(
    cx: &Context,
    machine: &Object,
) -> Result<(InstanceRecords, Option<SharedInstance>), Unknown> {
    let records = records(cx).await?;
    let Some(id) = machine.instance_id().filter(|id| records.is_shared(machine, id)) else {
        return Ok((records, None));
    };
    let found = call_cloud(cx, machine, async |cloud| instances(cloud, machine).await).await?;
    let name = found.iter().find(|instance| instance.id == id).map(|instance| &*instance.name);
    // An instance that the cloud does not give as this Machine's is no reason to hold it.
    let shared = (records.shared(machine, id, name)).map(|shared| SharedInstance {
        is_original: shared.is_original && name.is_some(),
        ..shared
    });
    Ok((records, shared))
}

/// Fails if the recorded instance is missing only because the credentials look elsewhere.
async fn instances(cloud: &dyn Compute, machine: &Object) -> Result<Vec<Instance>, Unknown> {
    let found = cloud.find(machine).await?;
    if !found.iter().any(|instance| machine.instance_id() == Some(&instance.id)) {
        confirm_absence(cloud, machine).await?;
    }
    Ok(found)
}

/// Of every namespace, since a manifest can be copied to any.
async fn records(cx: &Context) -> Result<InstanceRecords, Unknown> {
    InstanceRecords::read(&cx.client).await.map_err(|error| {
        Unknown::new(Cause::Unavailable, format!("cannot list all Machines: {}", explain(&error)))
    })
}

async fn call_cloud<T, E: From<Unknown>>(
    cx: &Context,
    machine: &Object,
    call: impl AsyncFnOnce(&dyn Compute) -> Result<T, E>,
) -> Result<T, E> {
    let unusable = |why| Unknown::new(Cause::NotCovered, why);
    let launch = machine.launches.first().ok_or_else(|| unusable("the providerSpec is no map"))?;
    let cloud = cx.engine.cloud(&launch.account)?;
    let compute = cloud.compute().ok_or_else(|| unusable("this cloud cannot be acted on"))?;
    in_time(TASK_TIMEOUT, call(compute)).await?
}
