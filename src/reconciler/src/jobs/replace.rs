//! Deletes a worker that will never run, so that its MachineSet makes another.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Context as _;
use async_trait::async_trait;
use futures::TryStreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::{DeleteParams, ListParams, Preconditions};
use machineguard_cluster::{resources, status_code};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::resource::{Owner, Resource, ResourceKind};
use machineguard_model::{Kind, Object};
use machineguard_operations::diagnosis::{instance_exists, is_overdue};
use serde_json::Value;

use super::{Job, facts_from_now};
use crate::context::Context;
use crate::failures::Failures;
use crate::objects;

const TOPIC: &str = "replacement";
/// How long a new instance may read as absent.
const LISTING_LAG: Duration = Duration::from_secs(120);

pub struct Replace {
    pub stuck_after: Duration,
    /// The least time between two deletions in a namespace.
    pub pause: Duration,
}

#[async_trait]
impl Job for Replace {
    fn name(&self) -> &'static str {
        "replace"
    }

    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let mut failures = Failures::default();
        for namespace in &cx.namespaces {
            failures.note(self.replace_one(cx, namespace).await);
        }
        failures.into_result()
    }
}

impl Replace {
    async fn replace_one(&self, cx: &Context, namespace: &str) -> anyhow::Result<()> {
        let last = cx.events.last_time(namespace, TOPIC).await?;
        if last.is_some_and(|last| {
            Timestamp::now().duration_since(last).as_secs_f64() < self.pause.as_secs_f64()
        }) {
            return Ok(());
        }
        let mut failures = Failures::default();
        for name in self.candidates(cx, namespace).await? {
            match self.proven(cx, namespace, &name).await {
                Ok(Some((machine, set))) => {
                    failures.note(delete(cx, &machine, &set).await);
                    break;
                }
                outcome => failures.note(outcome.map(drop)),
            }
        }
        failures.into_result()
    }

    /// None from a set that is already losing a Machine: its controller may be dead.
    async fn candidates(&self, cx: &Context, namespace: &str) -> anyhow::Result<Vec<String>> {
        let (mut lost, mut busy_sets) = (Vec::new(), HashSet::new());
        let mut machines = objects::list(cx, Kind::Machine, namespace);
        while let Some(machine) = machines.try_next().await? {
            let Some((Kind::MachineSet, set)) = machine.owner() else { continue };
            if machine.is_deleting() {
                busy_sets.insert(set.to_owned());
            } else if self.is_lost(&machine) {
                lost.push((set.to_owned(), machine.metadata.name));
            }
        }
        Ok(lost
            .into_iter()
            .filter(|(set, _)| !busy_sets.contains(set))
            .map(|(_, name)| name)
            .collect())
    }

    fn is_lost(&self, machine: &Object) -> bool {
        let never_runs = match machine.view.status.phase.as_str() {
            "Failed" => true,
            "Provisioning" | "Provisioned" => {
                machine.view.status.node_ref.is_none() && !self.may_have_just_launched(machine)
            }
            _ => false,
        };
        never_runs
            && is_live_worker(machine)
            && is_overdue(machine, self.stuck_after, Timestamp::now())
    }

    /// An old Machine that waited for capacity may have a new instance, which changed its status.
    fn may_have_just_launched(&self, machine: &Object) -> bool {
        let updated = machine.raw.pointer("/status/lastUpdated").and_then(Value::as_str);
        updated.and_then(|time| time.parse().ok()).is_some_and(|time| {
            let since = Timestamp::now().duration_since(time).as_secs_f64();
            since < LISTING_LAG.min(self.stuck_after).as_secs_f64()
        })
    }

    /// The Machine and its set, if fresh reads of both and of the cloud all agree.
    async fn proven(
        &self,
        cx: &Context,
        namespace: &str,
        name: &str,
    ) -> anyhow::Result<Option<(Object, Object)>> {
        let machine = objects::get(cx, Kind::Machine, namespace, name).await?;
        let Some(machine) = machine.filter(|machine| self.is_lost(machine)) else {
            return Ok(None);
        };
        let Some((kind, set)) = machine.owner() else { return Ok(None) };
        let set = objects::get(cx, kind, namespace, set).await?;
        let Some(set) = set.filter(|set| would_replace(set, &machine)) else { return Ok(None) };

        let verdict = cx.engine.forecast(&set, facts_from_now()).await;
        let obstacle = if verdict.is_denied() {
            "its set's template has a fault".to_owned()
        } else if let Some(skipped) = verdict.unchecked.first() {
            format!("its set's template could not be fully checked: {}", skipped.unknown)
        } else if has_ready_node(cx, &machine).await? {
            "its Node is Ready".to_owned()
        } else {
            match has_instance(cx, &machine).await {
                Ok(false) => return Ok(Some((machine, set))),
                Ok(true) => "its instance exists".to_owned(),
                Err(unknown) => format!("its instance could not be looked up: {unknown}"),
            }
        };
        let message = format!("The Machine is kept because {obstacle}.");
        cx.events.inform(&objects::reference(&machine), "kept", "NotReplaced", &message).await?;
        Ok(None)
    }
}

fn is_live_worker(object: &Object) -> bool {
    object.is_known_worker()
        && !(object.is_paused() || object.is_deleting() || object.view.launches.is_empty())
}

fn would_replace(set: &Object, machine: &Object) -> bool {
    let owners = machine.raw.pointer("/metadata/ownerReferences").and_then(Value::as_array);
    let controls = |owner: &Value| {
        owner.get("uid").is_some_and(|uid| *uid == set.metadata.uid)
            && owner.get("controller") == Some(&Value::Bool(true))
    };
    is_live_worker(set)
        && set.wanted_machines() > 0
        && set.view.selector.matches(&machine.metadata.labels)
        && owners.is_some_and(|owners| owners.iter().any(controls))
}

/// Then it has an instance, even if its credentials now look in a project that lacks it.
async fn has_ready_node(cx: &Context, machine: &Object) -> anyhow::Result<bool> {
    let Some(node) = &machine.view.status.node_ref else { return Ok(false) };
    // The chart grants a list of Nodes, and no get.
    let named = ListParams::default().fields(&format!("metadata.name={}", node.name));
    let nodes = Api::<Node>::all(cx.client.clone()).list(&named).await;
    let nodes = nodes.with_context(|| format!("cannot read Node {}", node.name))?;
    let mut conditions = nodes.into_iter().filter_map(|node| node.status?.conditions).flatten();
    Ok(conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True"))
}

/// By id, or else by name: the controller may have died before it recorded the id.
async fn has_instance(cx: &Context, machine: &Object) -> Result<bool, Unknown> {
    if let Some(id) = machine.instance_id() {
        return instance_exists(&cx.engine, machine, id).await;
    }
    let nowhere = || Unknown::new(Cause::NotCovered, "the Machine does not say where to look");
    let cluster = machine.cluster_label().filter(|id| !id.is_empty()).ok_or_else(nowhere)?;
    let owner = Owner { infra_id: cluster.to_owned(), namespaces: cx.namespaces.clone() };
    let cloud = cx.engine.cloud(&machine.view.launches.first().ok_or_else(nowhere)?.account)?;
    let resources = cloud.owned_resources().ok_or_else(nowhere)?.list(&owner).await?.resources;
    let named = |resource: &Resource| {
        resource.kind == ResourceKind::Instance && resource.name == machine.name()
    };
    Ok(resources.iter().any(named))
}

async fn delete(cx: &Context, machine: &Object, set: &Object) -> anyhow::Result<()> {
    let (metadata, phase) = (&machine.metadata, &machine.view.status.phase);
    // The Event comes first because it is what starts the pause, for any later leader too.
    let message = format!(
        "Deleting Machine {}: it is {phase} and has no instance, and the template passes every check.",
        metadata.name
    );
    cx.events.inform(&objects::reference(set), TOPIC, "ReplacingMachine", &message).await?;
    let unchanged = Preconditions {
        uid: Some(metadata.uid.clone()),
        resource_version: Some(metadata.resource_version.clone()),
    };
    let api = resources::machine_api(&cx.client, Kind::Machine, &metadata.namespace);
    match api.delete(&metadata.name, &DeleteParams::default().preconditions(unchanged)).await {
        Err(error) if matches!(status_code(&error), Some(404 | 409)) => {
            tracing::info!(
                name = metadata.name,
                "the Machine changed meanwhile, and was not deleted"
            );
            Ok(())
        }
        outcome => {
            outcome.map(drop).with_context(|| format!("cannot delete Machine {}", metadata.name))
        }
    }
}

#[cfg(test)]
mod tests {
    use machineguard_model::{ClusterInfo, names};
    use serde_json::json;

    use super::*;

    #[test]
    fn an_old_machine_that_has_just_launched_is_not_lost() {
        let job = Replace { stuck_after: Duration::from_secs(900), pause: Duration::ZERO };
        let ago = |seconds| (Timestamp::now() - Duration::from_secs(seconds)).to_string();
        let lost = |(phase, updated)| {
            let raw = json!({
                "metadata": {"creationTimestamp": ago(3600), "labels": {names::ROLE_LABEL: "worker"}},
                "spec": {"providerSpec": {"value": {"kind": "AWSMachineProviderConfig"}}},
                "status": {"phase": phase, "lastUpdated": ago(updated)},
            });
            job.is_lost(&Object::new(Kind::Machine, raw, "machines", &ClusterInfo::default()))
        };
        let cases = [("Provisioning", 5), ("Provisioning", 130), ("Failed", 5)];
        assert_eq!(cases.map(lost), [false, true, true]);
    }
}
