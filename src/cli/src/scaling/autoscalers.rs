//! Which set each autoscaler scales. Pure.

use std::collections::HashSet;
use std::path::Path;

use machineguard_model::autoscaling::MachineAutoscaler;
use machineguard_model::{Finding, Kind};
use machineguard_rules::manifest::autoscaler_target_invalid as rule;

use super::{EngineKey, Entry, Scaling};
use crate::manifests::{AutoscalerKind, AutoscalerManifest, FilePosition, ObjectId};

const NO_SETS: &str = "there is no cluster, and no MachineSet among the files";
const SEVERAL_SETS: &str = "sets of several clusters have the name of its target";
/// Each suggestion reads the name of every set.
const MAX_SUGGESTIONS: usize = 100;

#[derive(Clone)]
pub struct Autoscaler {
    pub spec: MachineAutoscaler,
    pub manifest: Option<AutoscalerManifest>,
}

impl Autoscaler {
    pub fn id(&self) -> ObjectId {
        let metadata = &self.spec.metadata;
        let kind = machineguard_model::autoscaling::MACHINE_AUTOSCALER.to_owned();
        let (namespace, name) = (metadata.namespace.clone(), metadata.name.clone());
        ObjectId { kind, namespace, name, linked_kind: None }
    }

    pub fn position(&self, field: &str) -> Option<FilePosition> {
        self.manifest.as_ref().map(|it| it.origin.locate(&it.document, field))
    }

    /// Whether the two are of different overlays, and so never applied together.
    fn is_alternative_to(&self, other: &Self) -> bool {
        let origins = [self, other].map(|it| it.manifest.as_ref().map(|it| &it.origin));
        let [own, other] = origins.map(|origin| origin.filter(|it| it.is_kustomization()));
        own.zip(other).is_some_and(|(own, other)| own.path != other.path)
    }

    fn target(&self) -> ObjectId {
        let (kind, name) = (Kind::MachineSet.as_str().to_owned(), self.spec.target.name.clone());
        ObjectId { kind, name, ..self.id() }
    }
}

/// What became of one MachineAutoscaler.
pub struct Resolution {
    pub autoscaler: Autoscaler,
    /// `None` if there is no set and no cluster to go by.
    pub cluster: Option<EngineKey>,
    /// An error if its set may be where nobody looked.
    pub fault: Result<Option<Finding>, &'static str>,
}

impl Scaling<'_> {
    /// Gives each set its autoscaler. `namespace` is for a manifest that names none.
    pub fn resolve(
        &mut self,
        namespace: &str,
        section_of: impl Fn(&Path) -> usize,
    ) -> Vec<Resolution> {
        let (mut written, mut unresolved) = (Vec::new(), Vec::new());
        for manifest in std::mem::take(&mut self.from_files) {
            let (path, section) = (&manifest.origin.path, section_of(&manifest.origin.path));
            match manifest.kind.clone() {
                AutoscalerKind::Cluster(limits) => {
                    let nearest = self.nearest_cluster(section, path);
                    let cluster = nearest.and_then(|key| self.clusters.get_mut(&key));
                    cluster.into_iter().for_each(|it| it.autoscaler = Some(limits.clone()));
                }
                AutoscalerKind::Machine(mut spec) => {
                    if spec.metadata.namespace.is_empty() {
                        namespace.clone_into(&mut spec.metadata.namespace);
                    }
                    let autoscaler = Autoscaler { spec: *spec, manifest: Some(manifest.clone()) };
                    let named = self.named(section, &autoscaler.target());
                    let nearest = self.nearest(named.iter().copied(), path);
                    match nearest.as_slice() {
                        [] => written.push((self.nearest_cluster(section, path), autoscaler)),
                        [(key, _)] => written.push((Some(*key), autoscaler)),
                        _ => unresolved.push(Resolution {
                            autoscaler,
                            cluster: None,
                            fault: Err(SEVERAL_SETS),
                        }),
                    }
                }
            }
        }
        let replaced: HashSet<_> = written.iter().map(|(key, it)| (*key, it.id())).collect();
        let stored = self.clusters.iter().flat_map(|(key, cluster)| {
            let specs = cluster.stored.of_sets.iter().cloned();
            specs.map(|spec| (Some(*key), Autoscaler { spec, manifest: None }))
        });
        let stored = stored.filter(|(key, it)| !replaced.contains(&(*key, it.id())));
        let mut all = Vec::from_iter(stored.chain(written));
        // The one that has the set keeps it.
        all.sort_by_cached_key(|(key, autoscaler)| {
            let found =
                key.and_then(|key| Some((self.clusters.get(&key)?, self.target(key, autoscaler)?)));
            let set = found
                .and_then(|(cluster, index)| Some(cluster.object(cluster.entries.get(index)?)));
            !set.is_some_and(|set| autoscaler.spec.owns(&set))
        });
        let resolve = |(cluster, autoscaler): (Option<EngineKey>, Autoscaler)| {
            let fault = cluster.map_or(Err(NO_SETS), |key| self.attach(key, &autoscaler));
            Resolution { autoscaler, cluster, fault }
        };
        all.into_iter().map(resolve).chain(unresolved).collect()
    }

    fn attach(
        &mut self,
        key: EngineKey,
        autoscaler: &Autoscaler,
    ) -> Result<Option<Finding>, &'static str> {
        let spec = &autoscaler.spec;
        if spec.target.api_version.contains("cluster.x-k8s.io/") {
            return Err("its target is of Cluster API");
        }
        if let Some(finding) = rule::wrong_type(spec) {
            return Ok(Some(finding));
        }
        let (index, may_lack_sets) = (self.target(key, autoscaler), self.may_lack_sets);
        let cluster = self.clusters.get_mut(&key).ok_or(NO_SETS)?;
        let Some(entry) = index.and_then(|index| cluster.entries.get_mut(index)) else {
            let searched = match (&cluster.configured.client, &autoscaler.manifest) {
                _ if may_lack_sets => return Err("its MachineSet may be one that was not read"),
                (Some(_), Some(_)) => "the files or the cluster",
                (Some(_), None) => "the cluster",
                (None, _) => "the files",
            };
            let is_beside = |it: &&Entry| {
                it.kind == Kind::MachineSet && it.id.namespace == spec.metadata.namespace
            };
            let sets = cluster.entries.iter().filter(is_beside).map(|it| it.id.name.as_str());
            self.missing_targets += 1;
            let suggests = self.missing_targets <= MAX_SUGGESTIONS;
            return Ok(Some(rule::missing(spec, sets.take_while(|_| suggests), searched)));
        };
        match &entry.autoscaler {
            Some(other) if other.is_alternative_to(autoscaler) => {
                if other.spec.max_replicas < spec.max_replicas {
                    entry.autoscaler = Some(autoscaler.clone());
                }
            }
            Some(owner) if owner.id() != autoscaler.id() => {
                return Ok(Some(rule::taken(spec, &owner.spec)));
            }
            _ => entry.autoscaler = Some(autoscaler.clone()),
        }
        Ok(None)
    }

    /// Its place among the cluster's entries.
    fn target(&self, key: EngineKey, autoscaler: &Autoscaler) -> Option<usize> {
        let named = self.named(key.0, &autoscaler.target()).iter().filter(|it| it.0 == key);
        let path = autoscaler.manifest.as_ref().map_or(Path::new(""), |it| &it.origin.path);
        self.nearest(named.copied(), path).pop().map(|(_, index)| index)
    }

    fn named(&self, section: usize, id: &ObjectId) -> &[(EngineKey, usize)] {
        self.by_name.get(&(section, id.clone())).map_or(&[], Vec::as_slice)
    }

    /// An autoscaler has no cluster label, so it goes with the sets that lie nearest to it.
    fn nearest_cluster(&self, section: usize, path: &Path) -> Option<EngineKey> {
        let clusters = Vec::from_iter(self.clusters.iter().filter(|(key, _)| key.0 == section));
        let entries = clusters.iter().filter(|_| clusters.len() > 1);
        let entries =
            entries.flat_map(|(key, it)| (0..it.entries.len()).map(|index| (**key, index)));
        let nearest = self.nearest(entries, path).pop().map(|(key, _)| key);
        nearest.or(clusters.first().map(|(key, _)| **key))
    }

    /// The entries whose files share the most folders with `path`.
    fn nearest(
        &self,
        entries: impl Iterator<Item = (EngineKey, usize)>,
        path: &Path,
    ) -> Vec<(EngineKey, usize)> {
        let shared = |(key, index): &(EngineKey, usize)| {
            let written = self.clusters.get(key)?.entries.get(*index)?.written()?;
            Some(written.path.iter().zip(path).take_while(|(own, other)| own == other).count())
        };
        let mut entries = Vec::from_iter(entries);
        let most = entries.iter().map(shared).max();
        entries.retain(|entry| Some(shared(entry)) == most);
        entries
    }
}
