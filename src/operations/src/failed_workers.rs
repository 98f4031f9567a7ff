//! Finds a worker that will never run, and deletes it so that its MachineSet makes another.

use std::collections::HashSet;
use std::time::Duration;

use futures::TryStreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::{DeleteParams, ListParams, Preconditions};
use machineguard_cluster::{Error, cannot, is_changed_or_gone, nodes, resources};
use machineguard_engine::Change;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::resource::{Owner, Resource, ResourceKind};
use machineguard_model::{Kind, Object};
use serde_json::Value;

use crate::age::{is_overdue, is_recent};
use crate::instances::{Instances, LISTING_LAG};
use crate::{Context, facts_from_now};

const TOPIC: &str = "replacement";

/// Whether a worker of the namespace was deleted less than `pause` ago.
pub async fn was_replaced_within(
    cx: &Context,
    namespace: &str,
    pause: Duration,
) -> Result<bool, Error> {
    let last = cx.events.last_time(namespace, TOPIC).await?;
    Ok(last.is_some_and(|last| is_recent(last, pause, Timestamp::now())))
}

/// The names of the workers that look lost. None is from a set that is already losing a Machine,
/// since its controller may be dead.
pub async fn candidates(
    cx: &Context,
    namespace: &str,
    stuck_after: Duration,
) -> Result<Vec<String>, Error> {
    let (mut lost, mut busy_sets) = (Vec::new(), HashSet::new());
    let mut machines = cx.list(Kind::Machine, namespace);
    while let Some(machine) = machines.try_next().await? {
        let Some((Kind::MachineSet, set)) = machine.owner() else { continue };
        if machine.is_deleting() {
            busy_sets.insert(set.to_owned());
        } else if is_lost(&machine, stuck_after) {
            lost.push((set.to_owned(), machine.metadata.name));
        }
    }
    lost.retain(|(set, _)| !busy_sets.contains(set));
    Ok(lost.into_iter().map(|(_, name)| name).collect())
}

/// The Machine and its set, if fresh reads of both and of the cloud all agree that it can go.
pub async fn confirm(
    cx: &Context,
    namespace: &str,
    name: &str,
    stuck_after: Duration,
) -> Result<Option<(Object, Object)>, Error> {
    let machine = cx.get(Kind::Machine, namespace, name).await?;
    let Some(machine) = machine.filter(|it| is_lost(it, stuck_after)) else { return Ok(None) };
    let Some((kind, set)) = machine.owner() else { return Ok(None) };
    let set = cx.get(kind, namespace, set).await?;
    let Some(set) = set.filter(|set| would_replace(set, &machine)) else { return Ok(None) };

    let verdict = cx.engine.forecast(&set, Change::None, facts_from_now()).await;
    let because = if verdict.is_denied() {
        "its set's template has a fault".to_owned()
    } else if let Some(unchecked) = verdict.gaps().next() {
        format!("its set's template could not be fully checked: {}", unchecked.unknown)
    } else if has_ready_node(cx, &machine).await? {
        "its Node is Ready".to_owned()
    } else {
        match has_instance(cx, &machine).await {
            Ok(false) => return Ok(Some((machine, set))),
            Ok(true) => "its instance exists".to_owned(),
            Err(unknown) => format!("its instance could not be looked up: {unknown}"),
        }
    };
    let message = format!("The Machine is kept because {because}.");
    cx.events_of(&machine, "kept").inform("NotReplaced", &message).await?;
    Ok(None)
}

/// Only if the Machine is as it was read.
pub async fn delete(cx: &Context, machine: &Object, set: &Object) -> Result<(), Error> {
    let (metadata, name, phase) =
        (&machine.metadata, machine.name(), &machine.machine_api().status.phase);
    // The Event comes first because it is what starts the pause, for any later leader too.
    let message = format!(
        "Deleting Machine {name}: it is {phase} and has no instance, and the template passes every check."
    );
    cx.events_of(set, TOPIC).inform("ReplacingMachine", &message).await?;
    let unchanged = Preconditions {
        uid: Some(metadata.uid.clone()),
        resource_version: Some(metadata.resource_version.clone()),
    };
    let api = resources::machine_api(&cx.client, Kind::Machine, &metadata.namespace);
    match api.delete(name, &DeleteParams::default().preconditions(unchanged)).await {
        Err(error) if is_changed_or_gone(&error) => {
            tracing::info!(name, "the Machine changed meanwhile, and was not deleted");
            Ok(())
        }
        deleted => deleted.map(drop).map_err(cannot(format!("delete Machine {name}"))),
    }
}

fn is_lost(machine: &Object, stuck_after: Duration) -> bool {
    let (status, now) = (&machine.machine_api().status, Timestamp::now());
    // An old Machine that waited for capacity may have a new instance, which changed its status.
    let updated =
        machine.raw.pointer("/status/lastUpdated").and_then(|time| time.as_str()?.parse().ok());
    let may_have_just_launched =
        updated.is_some_and(|time| is_recent(time, LISTING_LAG.min(stuck_after), now));
    let never_runs = match status.phase.as_str() {
        "Failed" => true,
        "Provisioning" | "Provisioned" => status.node_ref.is_none() && !may_have_just_launched,
        _ => false,
    };
    never_runs && is_live_worker(machine) && is_overdue(machine, stuck_after, now)
}

fn is_live_worker(object: &Object) -> bool {
    object.is_known_worker()
        && !(object.is_paused() || object.is_deleting() || object.launches.is_empty())
}

fn would_replace(set: &Object, machine: &Object) -> bool {
    let owners = machine.raw.pointer("/metadata/ownerReferences").and_then(Value::as_array);
    let controls = |owner: &Value| {
        owner.get("uid").is_some_and(|uid| *uid == set.metadata.uid)
            && owner.get("controller") == Some(&Value::Bool(true))
    };
    is_live_worker(set)
        && set.wanted_machines() > 0
        && set.machine_api().selector.matches(&machine.metadata.labels)
        && owners.is_some_and(|owners| owners.iter().any(controls))
}

/// Then it has an instance, even if its credentials now look in a project that lacks it.
async fn has_ready_node(cx: &Context, machine: &Object) -> Result<bool, Error> {
    let Some(node) = &machine.machine_api().status.node_ref else { return Ok(false) };
    // The chart grants a list of Nodes, and no get.
    let named = ListParams::default().fields(&format!("metadata.name={}", node.name));
    let found = Api::<Node>::all(cx.client.clone()).list(&named).await;
    Ok(found.map_err(cannot(format!("read Node {}", node.name)))?.iter().any(nodes::is_ready))
}

/// By id, or else by name: the controller may have died before it recorded the id.
async fn has_instance(cx: &Context, machine: &Object) -> Result<bool, Unknown> {
    if machine.instance_id().is_some() {
        return Ok(!Instances::by_id(&cx.engine).status(machine).await?.is_destroyed());
    }
    let nowhere = || Unknown::new(Cause::NotCovered, "the Machine does not say where to look");
    let cluster = machine.cluster_label().filter(|id| !id.is_empty()).ok_or_else(nowhere)?;
    let owner = Owner::new(cluster, &cx.namespaces);
    let cloud = cx.engine.cloud(&machine.launches.first().ok_or_else(nowhere)?.account)?;
    let resources = cloud.owned_resources().ok_or_else(nowhere)?.list(&owner).await?.resources;
    let named = |resource: &Resource| {
        resource.kind == ResourceKind::Instance && resource.name == machine.name()
    };
    Ok(resources.iter().any(named))
}

#[cfg(test)]
mod tests {
    use machineguard_model::{ClusterInfo, names};
    use serde_json::json;

    use super::*;

    #[test]
    fn an_old_machine_that_has_just_launched_is_not_lost() {
        let stuck_after = Duration::from_secs(900);
        let ago = |seconds| (Timestamp::now() - Duration::from_secs(seconds)).to_string();
        let lost = |(phase, updated)| {
            let raw = json!({
                "metadata": {"creationTimestamp": ago(3600), "labels": {names::ROLE_LABEL: "worker"}},
                "spec": {"providerSpec": {"value": {"kind": "AWSMachineProviderConfig"}}},
                "status": {"phase": phase, "lastUpdated": ago(updated)},
            });
            is_lost(
                &Object::new(Kind::Machine, raw, "machines", &ClusterInfo::default()),
                stuck_after,
            )
        };
        let cases = [("Provisioning", 5), ("Provisioning", 130), ("Failed", 5)];
        assert_eq!(cases.map(lost), [false, true, true]);
    }
}
