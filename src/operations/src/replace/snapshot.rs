//! What a replacement needs to know of the cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, Client};
use machineguard_cluster::{resources, status_code};
use machineguard_model::{ClusterInfo, Kind, Object};

use super::{Kubectl, members, successor};

#[derive(Default)]
pub struct Snapshot {
    pub(super) cluster: Arc<ClusterInfo>,
    pub(super) machines: Vec<Object>,
    pub(super) sets: Vec<Object>,
    /// Only those of the control plane and of replacements under way are looked at.
    pub(super) ready_nodes: BTreeSet<String>,
    pub(super) kubectl: Kubectl,
}

impl Snapshot {
    pub async fn read(
        client: &Client,
        namespace: &str,
        cluster: Arc<ClusterInfo>,
        kubectl: Kubectl,
    ) -> kube::Result<Self> {
        let list = async |kind| -> kube::Result<Vec<Object>> {
            resources::list(resources::machine_api(client, kind, namespace), ListParams::default())
                .map_ok(|stored| resources::to_object(kind, stored, &cluster))
                .try_collect()
                .await
        };
        let mut sets = list(Kind::MachineSet).await?;
        match list(Kind::ControlPlaneMachineSet).await {
            // Older clusters do not have the kind.
            Err(error) if status_code(&error) == Some(404) => {}
            listed => sets.extend(listed?),
        }
        let machines = list(Kind::Machine).await?;
        let replaced: BTreeSet<&str> =
            machines.iter().filter_map(successor::predecessor).map(|(_, uid)| uid).collect();
        let of_interest = machines.iter().filter(|machine| {
            members::may_be_master(machine)
                || successor::predecessor(machine).is_some()
                || replaced.contains(machine.metadata.uid.as_str())
        });
        let mut ready_nodes = BTreeSet::new();
        for node in of_interest.filter_map(node_name) {
            if node_is_ready(client, node).await? {
                ready_nodes.insert(node.to_owned());
            }
        }
        Ok(Self { cluster, machines, sets, ready_nodes, kubectl })
    }

    pub(super) fn machine(&self, name: &str) -> Option<&Object> {
        self.machines.iter().find(|machine| machine.name() == name)
    }

    pub(super) fn successor_of(&self, old: &Object) -> Option<&Object> {
        let names = successor::possible_names(old);
        names.iter().filter_map(|name| self.machine(name)).find(|it| successor::succeeds(it, old))
    }

    /// The set that manages `machine`, or would adopt it and its successor.
    pub(super) fn owner_of(&self, machine: &Object) -> Option<&Object> {
        self.sets.iter().find(|set| match set.kind {
            Kind::ControlPlaneMachineSet => set.view.active && machine.is_control_plane(),
            _ => match machine.owner() {
                Some(owner) => owner == (set.kind, set.name()),
                None => {
                    !set.view.selector.is_empty()
                        && set.view.selector.matches(&machine.metadata.labels)
                }
            },
        })
    }

    /// Why `machine` does not serve, as the end of a sentence about it.
    pub(super) fn unready(&self, machine: &Object) -> Option<String> {
        unready(machine, self.has_ready_node(machine))
    }

    pub(super) fn has_ready_node(&self, machine: &Object) -> bool {
        node_name(machine).is_some_and(|node| self.ready_nodes.contains(node))
    }
}

pub(super) fn unready(machine: &Object, node_ready: bool) -> Option<String> {
    Some(match (machine.view.status.phase.as_str(), node_name(machine)) {
        _ if machine.is_deleting() => "is being deleted".to_owned(),
        ("Running", Some(_)) if node_ready => return None,
        ("Running", Some(node)) => format!("has Node {node}, which is not Ready"),
        ("Running" | "Provisioned", None) => "has no Node".to_owned(),
        ("", _) => "has not been taken up by a machine controller".to_owned(),
        (phase, _) => format!("is {phase}"),
    })
}

pub(super) fn node_name(machine: &Object) -> Option<&str> {
    machine
        .view
        .status
        .node_ref
        .as_ref()
        .map(|node| node.name.as_str())
        .filter(|name| !name.is_empty())
}

pub(super) async fn node_is_ready(client: &Client, name: &str) -> kube::Result<bool> {
    let node = Api::<Node>::all(client.clone()).get_opt(name).await?;
    let conditions = node.and_then(|node| node.status?.conditions).unwrap_or_default();
    Ok(conditions.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True"))
}
