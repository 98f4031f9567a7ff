//! What keeps a Node from being drained. Pods and budgets are read one page at a time.

use std::future::ready;

use futures::{Stream, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::{PodDisruptionBudgetSpec, PodDisruptionBudgetStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{ApiResource, GroupVersionKind, ListParams};
use kube::core::{Selector, SelectorExt};
use kube::{Api, Client, ResourceExt};
use machineguard_cluster::{explain, resources, status_code};
use machineguard_model::metadata::Labels;

use super::{Partial, read_until_failure};

/// In either version of the API, which have the same fields.
type Budget = kube::core::Object<PodDisruptionBudgetSpec, PodDisruptionBudgetStatus>;

/// The only version before Kubernetes 1.21.
const OLD_BUDGETS: &str = "v1beta1";

/// Names are `namespace/name`.
#[derive(Default)]
pub(super) struct Blockers {
    /// Each budget that allows no disruption, with the pods that it keeps on the Node.
    pub budgets: Vec<(String, Vec<String>)>,
    /// Evicted, but not gone.
    pub terminating: Vec<String>,
}

/// What a drain needs to know of a pod.
pub struct NodePod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub is_terminating: bool,
    /// `None` for a pod that has not started or has ended: no budget is consulted for it.
    budgeted_labels: Option<Labels>,
}

/// The pods that a drain of `node` evicts.
pub fn pods_to_evict(
    client: &Client,
    node: &str,
) -> impl Stream<Item = kube::Result<NodePod>> + Send + use<> {
    let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
    resources::list(Api::<Pod>::all(client.clone()), on_node)
        .try_filter_map(|pod| ready(Ok(must_be_evicted(&pod).then(|| NodePod::of(pod)))))
}

pub(super) async fn blockers(client: &Client, node: &str) -> Partial<Blockers> {
    let Partial { found: pods, gap } = Partial::read(pods_to_evict(client, node), Vec::push).await;
    let (budgets, failure) = match blocking_budgets(client, "v1", &pods).await {
        (_, Some(error)) if status_code(&error) == Some(404) => {
            blocking_budgets(client, OLD_BUDGETS, &pods).await
        }
        read => read,
    };
    let terminating = pods.iter().filter(|pod| pod.is_terminating).map(NodePod::full_name);
    let found = Blockers { budgets, terminating: terminating.collect() };
    Partial { found, gap: gap.or_else(|| failure.as_ref().map(explain)) }
}

async fn blocking_budgets(
    client: &Client,
    version: &str,
    pods: &[NodePod],
) -> (Vec<(String, Vec<String>)>, Option<kube::Error>) {
    let kind = GroupVersionKind::gvk("policy", version, "PodDisruptionBudget");
    let api = Api::<Budget>::all_with(client.clone(), &ApiResource::from_gvk(&kind));
    let add = |blocking: &mut Vec<_>, budget| blocking.extend(blocked_by(budget, version, pods));
    read_until_failure(resources::list(api, ListParams::default()), add).await
}

fn blocked_by(budget: Budget, version: &str, pods: &[NodePod]) -> Option<(String, Vec<String>)> {
    let (namespace, name) = (budget.namespace().unwrap_or_default(), budget.name_any());
    let allowed = budget.status.map_or(0, |status| status.disruptions_allowed);
    // An empty selector takes every pod in the new version, and none in the old.
    let selector =
        budget.spec.selector.filter(|it| version != OLD_BUDGETS || *it != LabelSelector::default());
    let selector = Selector::try_from(selector?).ok()?;
    let covered = pods.iter().filter(|pod| {
        pod.namespace == namespace
            && !pod.is_terminating
            && pod.budgeted_labels.as_ref().is_some_and(|labels| selector.matches(labels))
    });
    let held: Vec<String> = covered.map(NodePod::full_name).collect();
    (allowed <= 0 && !held.is_empty()).then(|| (format!("{namespace}/{name}"), held))
}

/// A DaemonSet would put its pod back, and a mirror pod only reflects a file on the Node.
fn must_be_evicted(pod: &Pod) -> bool {
    let mut controllers = pod.owner_references().iter().filter(|o| o.controller == Some(true));
    !controllers.any(|owner| owner.kind == "DaemonSet")
        && !pod.annotations().contains_key("kubernetes.io/config.mirror")
}

impl NodePod {
    fn of(Pod { metadata, status, .. }: Pod) -> Self {
        let phase = status.and_then(|status| status.phase);
        let is_budgeted = !matches!(phase.as_deref(), Some("Pending" | "Succeeded" | "Failed"));
        Self {
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            is_terminating: metadata.deletion_timestamp.is_some(),
            budgeted_labels: is_budgeted.then(|| metadata.labels.unwrap_or_default()),
        }
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn an_empty_selector_holds_pods_only_in_the_new_version() {
        let metadata = json!({"namespace": "n", "name": "a"});
        let pods = [NodePod::of(from_value(json!({"metadata": metadata})).unwrap())];
        let holds = |version| {
            let budget = from_value(json!({"metadata": metadata, "spec": {"selector": {}}}));
            blocked_by(budget.unwrap(), version, &pods).is_some()
        };
        assert_eq!(["v1", OLD_BUDGETS].map(holds), [true, false]);
    }
}
