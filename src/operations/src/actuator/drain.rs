//! Emptying and deleting a Node. A drain goes in rounds, which the caller repeats.

use std::collections::{HashMap, HashSet};
use std::future::ready;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{DeleteParams, EvictParams, ListParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use machineguard_cloud::Progress;
use machineguard_cluster::nodes::{is_ready, is_unreachable};
use machineguard_cluster::{self as cluster, cannot, status_code};
use machineguard_model::Object;
use machineguard_model::names::CONTROL_PLANE_NODE_LABELS;
use parking_lot::Mutex;

use crate::diagnosis::{NodePod, pods_to_evict};

const CONCURRENCY: usize = 16;
/// A budget refuses with 429, which the client takes for throttling and retries for minutes.
const EVICTION_TIMEOUT: Duration = Duration::from_secs(3);

/// Keeps two control-plane Nodes from each finding that the other is not cordoned.
static CORDONING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("control-plane Node {0} is cordoned, and must go first")]
    OtherCordoned(String),
    #[error("{}", .0.join("; "))]
    NotEvicted(Vec<String>),
}

/// By Machine UID, the UIDs of the pods that its drain waits for.
///
/// As for kubectl, later pods are not waited for: one that tolerates the cordon is replaced on the
/// same Node for ever. To forget this costs one more round of evictions.
#[derive(Default)]
pub struct Drains(Mutex<HashMap<String, HashSet<String>>>);

impl Drains {
    pub(super) async fn drain(
        &self,
        client: &Client,
        machine: &Object,
        name: &str,
    ) -> Result<Progress<()>, Error> {
        let (nodes, uid) = (Api::<Node>::all(client.clone()), &machine.metadata.uid);
        let Some(node) = own_node(&nodes, name, machine.instance_id()).await? else {
            return Ok(Progress::Done(()));
        };
        if !is_cordoned(&node) {
            self.0.lock().remove(uid);
            cordon(&nodes, &node).await?;
        }
        let mut pods: Vec<NodePod> =
            pods_to_evict(client, name).try_collect().await.map_err(cannot("list pods"))?;
        let (awaited, unreachable) = (self.0.lock().get(uid).cloned(), is_unreachable(&node));
        if let Some(awaited) = awaited {
            pods.retain(|pod| awaited.contains(&pod.uid));
        } else {
            evict_all(client, &pods, unreachable).await?;
            self.0.lock().insert(uid.clone(), pods.iter().map(|pod| pod.uid.clone()).collect());
        }
        // With no kubelet to confirm it, an evicted pod would never go.
        Ok(if pods.is_empty() || unreachable {
            Progress::Done(())
        } else {
            Progress::Waiting(format!("{} pods to end", pods.len()))
        })
    }

    /// Forgets the drains of the Machines that are gone.
    pub fn retain(&self, exists: impl Fn(&str) -> bool) {
        self.0.lock().retain(|uid, _| exists(uid));
    }
}

/// Whether a kubelet still reports from the Machine's instance.
pub async fn has_ready_node(client: &Client, machine: &Object) -> Result<bool, Error> {
    let Some(node) = &machine.machine_api().status.node_ref else { return Ok(false) };
    let node = own_node(&Api::all(client.clone()), &node.name, machine.instance_id()).await?;
    Ok(node.is_some_and(|node| is_ready(&node)))
}

pub async fn delete_node(client: &Client, name: &str, instance: Option<&str>) -> Result<(), Error> {
    let nodes = Api::<Node>::all(client.clone());
    let Some(node) = own_node(&nodes, name, instance).await? else { return Ok(()) };
    let same = Preconditions { uid: node.uid(), resource_version: None };
    match nodes.delete(name, &DeleteParams::default().preconditions(same)).await {
        Err(error) if status_code(&error) == Some(404) => Ok(()),
        deleted => Ok(deleted.map(drop).map_err(cannot("delete the Node"))?),
    }
}

async fn own_node(
    nodes: &Api<Node>,
    name: &str,
    instance: Option<&str>,
) -> Result<Option<Node>, Error> {
    let node = nodes.get_opt(name).await.map_err(cannot("read the Node"))?;
    Ok(node.filter(|node| !names_another_instance(node, instance)))
}

/// On AWS a Node is named for its address, which passes to a new instance once the old one has ended.
fn names_another_instance(node: &Node, instance: Option<&str>) -> bool {
    let provider_id = node.spec.as_ref().and_then(|spec| spec.provider_id.as_deref());
    let behind = provider_id.and_then(|id| id.rsplit('/').next()).filter(|id| !id.is_empty());
    behind.zip(instance).is_some_and(|(behind, own)| behind != own)
}

async fn cordon(nodes: &Api<Node>, node: &Node) -> Result<(), Error> {
    let _guard = CORDONING.lock().await;
    for label in CONTROL_PLANE_NODE_LABELS.into_iter().filter(|_| is_control_plane(node)) {
        let members = nodes.list(&ListParams::default().labels(label)).await;
        let members = members.map_err(cannot("list Nodes"))?;
        if let Some(other) = members.iter().find(|n| is_cordoned(n)) {
            return Err(Error::OtherCordoned(other.name_any()));
        }
    }
    nodes.cordon(&node.name_any()).await.map_err(cannot("cordon the Node"))?;
    Ok(())
}

async fn evict_all(client: &Client, pods: &[NodePod], unreachable: bool) -> Result<(), Error> {
    let staying = pods.iter().filter(|pod| !pod.is_terminating);
    let evictions = stream::iter(staying).map(|pod| evict(client, pod, unreachable));
    let refusals: Vec<String> = evictions.buffered(CONCURRENCY).filter_map(ready).collect().await;
    if refusals.is_empty() { Ok(()) } else { Err(Error::NotEvicted(refusals)) }
}

/// Why the pod stays, if it does.
async fn evict(client: &Client, pod: &NodePod, unreachable: bool) -> Option<String> {
    let NodePod { namespace, name, uid, .. } = pod;
    let options = DeleteParams {
        grace_period_seconds: unreachable.then_some(1),
        // A StatefulSet's next pod has the same name, on another Node.
        preconditions: Some(Preconditions { uid: Some(uid.clone()), resource_version: None }),
        ..DeleteParams::default()
    };
    let params = EvictParams { delete_options: Some(options), ..EvictParams::default() };
    let api = Api::<Pod>::namespaced(client.clone(), namespace);
    let cause = match tokio::time::timeout(EVICTION_TIMEOUT, api.evict(name, &params)).await {
        Ok(Ok(_)) => return None,
        Ok(Err(error)) if status_code(&error) == Some(404) => return None,
        Ok(Err(kube::Error::Api(status))) => status.message,
        Ok(Err(error)) => cluster::explain(&error),
        Err(_) => "a disruption budget forbids it, or the API server is busy".to_owned(),
    };
    Some(format!("pod {namespace}/{name} is not evicted: {cause}"))
}

fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true))
}

fn is_control_plane(node: &Node) -> bool {
    CONTROL_PLANE_NODE_LABELS.iter().any(|label| node.labels().contains_key(*label))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_node_is_spared_only_if_it_names_another_instance() {
        for (provider_id, instance, spared) in [
            ("aws:///zone/i-2", Some("i-1"), true),
            ("aws:///zone/i-1", Some("i-1"), false),
            ("openstack://region/uuid", Some("uuid"), false),
            ("", Some("i-1"), false),
            ("aws:///zone/i-2", None, false),
        ] {
            let node =
                serde_json::from_value(json!({"spec": {"providerID": provider_id}})).unwrap();
            assert_eq!(
                names_another_instance(&node, instance),
                spared,
                "{provider_id} {instance:?}"
            );
        }
    }
}
