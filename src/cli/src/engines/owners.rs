//! Which cluster an object belongs to, by its cluster label. Pure.

use std::collections::HashMap;

use machineguard_engine::ClusterView;
use machineguard_model::cluster_api::Body;
use machineguard_model::names::CLUSTER_LABEL;
use machineguard_model::{Kind, Object};

/// Each cluster is known by a number.
#[derive(Default)]
pub struct Owners {
    /// The live clusters have the numbers below this.
    pub live: usize,
    pub by_id: HashMap<String, usize>,
    /// What a cluster stores is its own, whichever cluster the label names.
    mislabelled: HashMap<(Kind, String, String, String), usize>,
    /// The one cluster whose id is not known, and so may be any.
    pub of_any_label: Option<usize>,
    pub of_unlabelled: Option<usize>,
}

impl Owners {
    pub fn add_stored(&mut self, cluster: usize, view: &dyn ClusterView, namespaces: &[String]) {
        let id = view.info().infra_id.clone();
        let mut add = |kind, namespace: &str, name: &str, label: Option<&str>| {
            if let Some(label) = label.filter(|label| Some(*label) != id.as_deref()) {
                let key = (kind, namespace.to_owned(), name.to_owned(), label.to_owned());
                self.mislabelled.entry(key).or_insert(cluster);
            }
        };
        for set in namespaces.iter().flat_map(|namespace| view.sets(namespace)) {
            add(set.kind, &set.metadata.namespace, set.name(), cluster_labels(&set).next());
        }
        for machine in view.machines().unwrap_or_default() {
            let label = machine.labels.get(CLUSTER_LABEL).map(String::as_str);
            add(Kind::Machine, &machine.namespace, &machine.name, label);
        }
    }

    pub fn of(&self, object: &Object) -> Option<usize> {
        if let Some(view) = object.cluster_api() {
            // A management cluster holds those of many clusters, whatever its own id.
            let id = view.cluster.as_deref().map(|cluster| match &cluster.body {
                Body::HostedCluster(hosted) => &hosted.infra_id,
                _ => &cluster.name.name,
            });
            let recorded = id.and_then(|id| self.by_id.get(id)).filter(|it| **it >= self.live);
            return recorded.copied().or(self.of_unlabelled).or(self.of_any_label);
        }
        let Some(label) = cluster_labels(object).next() else { return self.of_unlabelled };
        let stored = || {
            let (namespace, name) = (object.metadata.namespace.clone(), object.name().to_owned());
            self.mislabelled.get(&(object.kind, namespace, name, label.to_owned()))
        };
        // Labels that disagree are those of a copy that was edited in part.
        let labelled = cluster_labels(object).find_map(|label| self.by_id.get(label));
        labelled.or_else(stored).copied().or(self.of_any_label)
    }
}

/// First the one that its Machines get.
pub fn cluster_labels(object: &Object) -> impl Iterator<Item = &str> {
    let selector = &object.machine_api().selector.match_labels;
    [&object.machine_metadata().labels, &object.metadata.labels, selector]
        .into_iter()
        .filter_map(|labels| labels.get(CLUSTER_LABEL).map(String::as_str))
        // A placeholder, such as `${INFRA_ID}` or `<infrastructure_id>`, names no cluster.
        .filter(|label| !label.is_empty() && label.chars().all(is_label_character))
}

fn is_label_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}
