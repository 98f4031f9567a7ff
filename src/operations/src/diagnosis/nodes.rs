//! What a diagnosis needs of the Nodes, and which of them is a Machine's.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, Client};
use machineguard_cluster::{nodes, resources};
use machineguard_model::Object;

use super::{Evidence, Partial};

const INTERNAL_IP: &str = "InternalIP";

/// By name.
#[derive(Default)]
pub(super) struct Nodes(HashMap<String, NodeRecord>);

#[derive(Clone, Debug)]
pub(super) struct NodeRecord {
    pub name: String,
    pub provider_id: String,
    internal_ips: Vec<String>,
    /// Its `Ready` condition, unless that is true.
    pub unready: Option<Evidence>,
}

/// How a Machine stands to the Nodes.
#[derive(Clone, Debug)]
pub(super) enum Link {
    Linked(NodeRecord),
    /// The name of the Node that it was linked to.
    Gone(String),
    /// Those that the nodelink controller would find. It links none if there are several.
    Unlinked(Vec<NodeRecord>),
    /// A Node that has its name, but neither its providerID nor its address.
    Namesake(NodeRecord),
    NotJoined,
}

impl Nodes {
    pub async fn read(client: &Client) -> Partial<Self> {
        let nodes = resources::list(Api::<Node>::all(client.clone()), ListParams::default());
        Partial::read(nodes, Self::add).await
    }

    pub fn add(&mut self, node: Node) {
        let record = NodeRecord::of(node);
        self.0.insert(record.name.clone(), record);
    }

    /// `None` if the Machine has a Node and this API server keeps no Nodes at all.
    pub fn link(&self, machine: &Object) -> Option<Link> {
        let status = &machine.machine_api().status;
        if let Some(node) = &status.node_ref {
            let gone = (!self.0.is_empty()).then(|| Link::Gone(node.name.clone()));
            return self.0.get(&node.name).cloned().map(Link::Linked).or(gone);
        }
        let id = &machine.machine_api().machine.provider_id;
        let mut found = self.matching(|node| !id.is_empty() && node.provider_id == *id);
        if found.is_empty()
            && let Some(first) = status.addresses.iter().find(|it| it.kind == INTERNAL_IP)
        {
            found = self.matching(|node| node.internal_ips.contains(&first.address));
        }
        if !found.is_empty() {
            return Some(Link::Unlinked(found));
        }
        let namesake = node_names(machine).find_map(|name| self.0.get(&name));
        Some(namesake.cloned().map_or(Link::NotJoined, Link::Namesake))
    }

    fn matching(&self, wanted: impl Fn(&NodeRecord) -> bool) -> Vec<NodeRecord> {
        let mut found: Vec<_> = self.0.values().filter(|node| wanted(node)).cloned().collect();
        found.sort_by(|a, b| a.name.cmp(&b.name));
        found
    }
}

/// The names that the Machine's kubelet may go by.
pub(super) fn node_names(machine: &Object) -> impl Iterator<Item = String> {
    let status = &machine.machine_api().status;
    let hosts =
        status.addresses.iter().filter(|it| matches!(&*it.kind, "InternalDNS" | "Hostname"));
    (status.node_ref.iter().map(|node| node.name.as_str()))
        .chain(hosts.map(|host| host.address.trim_end_matches('.')))
        .chain([machine.name()])
        .map(str::to_lowercase)
}

impl NodeRecord {
    fn of(node: Node) -> Self {
        let is_ready = nodes::is_ready(&node);
        let (name, status) =
            (node.metadata.name.unwrap_or_default(), node.status.unwrap_or_default());
        let unready = (!is_ready).then(|| {
            let ready = status.conditions.into_iter().flatten().find(|it| it.type_ == "Ready");
            let text = ready.map_or("it has no Ready condition".to_owned(), |ready| {
                let details = [ready.reason, ready.message].into_iter().flatten();
                details.fold(format!("Ready is {}", ready.status), |all, it| format!("{all}: {it}"))
            });
            Evidence::new(&format!("Node {name}"), &text)
        });
        let addresses = status.addresses.into_iter().flatten().filter(|it| it.type_ == INTERNAL_IP);
        Self {
            provider_id: node.spec.and_then(|spec| spec.provider_id).unwrap_or_default(),
            internal_ips: addresses.map(|it| it.address).collect(),
            name,
            unready,
        }
    }
}
