//! What a replacement needs to know of the cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client};
use machineguard_cluster::{nodes, resources, status_code};
use machineguard_model::{ClusterInfo, Kind, Object};

use super::machine::{may_be_master, node_name, unready};
use super::{Kubectl, successor};

#[derive(Default)]
pub struct ClusterState {
    pub(super) cluster: Arc<ClusterInfo>,
    pub(super) machines: Vec<Object>,
    pub(super) sets: Vec<Object>,
    /// Only those of the control plane and of replacements under way are looked at.
    pub(super) ready_nodes: BTreeSet<String>,
    pub(super) kubectl: Kubectl,
}

impl ClusterState {
    pub async fn read(
        client: &Client,
        namespace: &str,
        cluster: Arc<ClusterInfo>,
        kubectl: Kubectl,
    ) -> kube::Result<Self> {
        let list = |kind| resources::list_objects(client, kind, namespace, &*cluster).try_collect();
        let mut sets: Vec<Object> = list(Kind::MachineSet).await?;
        match list(Kind::ControlPlaneMachineSet).await {
            // Older clusters do not have the kind.
            Err(error) if status_code(&error) == Some(404) => {}
            listed => sets.extend(listed?),
        }
        let machines = list(Kind::Machine).await?;
        let replaced: BTreeSet<&str> =
            machines.iter().filter_map(successor::predecessor).map(|(_, uid)| uid).collect();
        let of_interest = machines.iter().filter(|machine| {
            may_be_master(machine)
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
        self.sets.iter().find(|set| {
            match (set.kind, machine.owner(), &set.machine_api().selector) {
                (Kind::ControlPlaneMachineSet, ..) => {
                    set.machine_api().active && machine.is_control_plane()
                }
                (kind, Some(owner), _) => owner == (kind, set.name()),
                (_, None, labels) => !labels.is_empty() && labels.matches(&machine.metadata.labels),
            }
        })
    }

    pub(super) fn unready(&self, machine: &Object) -> Option<String> {
        unready(machine, self.has_ready_node(machine))
    }

    pub(super) fn has_ready_node(&self, machine: &Object) -> bool {
        node_name(machine).is_some_and(|node| self.ready_nodes.contains(node))
    }
}

pub(super) async fn node_is_ready(client: &Client, name: &str) -> kube::Result<bool> {
    let node = Api::<Node>::all(client.clone()).get_opt(name).await?;
    Ok(node.as_ref().is_some_and(nodes::is_ready))
}
