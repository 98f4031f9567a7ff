//! Manifests that are applied together, and share a name or a selector. Pure.

use std::collections::HashMap;
use std::path::PathBuf;

use machineguard_cluster::fingerprint;
use machineguard_model::text::quoted;
use machineguard_model::{Finding, Kind, Object};
use machineguard_rules::{object_duplicated, selector_shared};

use crate::manifests::{ObjectId, Origin};

/// A section of the configuration, an overlay, and a cluster label. Two overlays of one base are
/// alternatives, so each is compared only with itself.
type Scope = (usize, Option<PathBuf>, Option<String>);

/// Each value says which object came first, and where.
#[derive(Default)]
pub struct Duplicates {
    /// With a fingerprint of its content.
    names: HashMap<(Scope, ObjectId), (String, u64)>,
    selectors: HashMap<(Scope, String, String), String>,
}

impl Duplicates {
    /// What `object` has in common with one that was seen before it.
    pub fn observe(&mut self, object: &Object, origin: &Origin, section: usize) -> Option<Finding> {
        let overlay = origin.is_kustomization().then(|| origin.path.clone());
        let scope = (section, overlay, object.cluster_label().map(str::to_owned));
        let own = format!("{} {} in {}", object.kind.as_str(), quoted(object.name()), origin.name);
        // `generateName` gives each object a name of its own.
        if !object.metadata.name.is_empty() {
            let key = (scope.clone(), ObjectId::of(object));
            let content = fingerprint(object.raw.to_string());
            if let Some((first, its_content)) = self.names.get(&key) {
                return (content != *its_content).then(|| object_duplicated(object, first));
            }
            self.names.insert(key, (own.clone(), content));
        }
        if object.kind != Kind::MachineSet || object.machine_api().selector.is_empty() {
            return None;
        }
        let selector = serde_json::to_string(&object.machine_api().selector).ok()?;
        let key = (scope, object.metadata.namespace.clone(), selector);
        let shared = self.selectors.get(&key).map(|first| selector_shared(object, first));
        self.selectors.entry(key).or_insert(own);
        shared
    }
}
