//! What keeps a Node from being drained. Pure.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};

/// Names are `namespace/name`.
#[derive(Default)]
pub(super) struct Obstacles {
    /// Each budget that allows no disruption, with the pods that it keeps on the Node.
    pub budgets: Vec<(String, Vec<String>)>,
    /// Evicted, but not gone.
    pub terminating: Vec<String>,
}

pub(super) fn obstacles(pods: &[Pod], budgets: &[PodDisruptionBudget]) -> Obstacles {
    let (terminating, staying): (Vec<&Pod>, Vec<&Pod>) = pods
        .iter()
        .filter(|pod| must_be_evicted(pod))
        .partition(|pod| pod.metadata.deletion_timestamp.is_some());
    let held_by = |budget: &PodDisruptionBudget| {
        let allowed = budget.status.as_ref().map_or(0, |status| status.disruptions_allowed);
        let selector = Selector::try_from(budget.spec.as_ref()?.selector.clone()?).ok()?;
        let covered = staying.iter().filter(|pod| {
            pod.namespace() == budget.namespace() && selector.matches(pod.labels()) && counts(pod)
        });
        let held: Vec<String> = covered.map(|pod| full_name(*pod)).collect();
        (allowed <= 0 && !held.is_empty()).then(|| (full_name(budget), held))
    };
    Obstacles {
        budgets: budgets.iter().filter_map(held_by).collect(),
        terminating: terminating.into_iter().map(full_name).collect(),
    }
}

/// A DaemonSet would put its pod back, and a mirror pod only reflects a file on the Node.
pub fn must_be_evicted(pod: &Pod) -> bool {
    let mut controllers = pod.owner_references().iter().filter(|o| o.controller == Some(true));
    !controllers.any(|owner| owner.kind == "DaemonSet")
        && !pod.annotations().contains_key("kubernetes.io/config.mirror")
}

/// The Eviction API consults no budget for a pod that has not started or has ended.
fn counts(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    !matches!(phase, Some("Pending" | "Succeeded" | "Failed"))
}

fn full_name(object: &impl ResourceExt) -> String {
    format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}
