//! The sets of files and clusters with their autoscalers, for the sums of `capacity` and `check`.

mod autoscalers;

use std::borrow::{Borrow, Cow};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use machineguard_engine::WaitLimit;
use machineguard_model::autoscaling::ClusterAutoscaler;
use machineguard_model::{Finding, Kind, Object, ObjectName};
use machineguard_operations::capacity::{
    Census, Member, StoredAutoscalers, count_nodes, stands_for_machines,
};
use machineguard_operations::quota::{Existing, Waiting};

pub use self::autoscalers::{Autoscaler, Resolution};
use crate::engines::ConfiguredEngine;
use crate::manifests::{AutoscalerManifest, FilePosition, Manifest, Manifests, ObjectId};

/// A section of the configuration, and an engine's position there.
pub type EngineKey = (usize, usize);

#[derive(Default)]
pub struct Scaling<'a> {
    pub clusters: BTreeMap<EngineKey, Cluster<'a>>,
    /// By section and name, each one's cluster and place in [`Cluster::entries`].
    by_name: HashMap<(usize, ObjectId), Vec<(EngineKey, usize)>>,
    from_files: Vec<AutoscalerManifest>,
    /// The files may have a MachineSet whose name is not known.
    may_lack_sets: bool,
    /// How many autoscalers have named a set that does not exist.
    missing_targets: usize,
}

pub struct Cluster<'a> {
    pub configured: &'a ConfiguredEngine,
    pub entries: Vec<Entry>,
    pub stored: StoredAutoscalers,
    pub autoscaler: Option<ClusterAutoscaler>,
}

pub struct Entry {
    pub id: ObjectId,
    kind: Kind,
    source: Source,
    existing: i64,
    replicas: i64,
    /// The one that scales it.
    pub autoscaler: Option<Autoscaler>,
    /// Of a set that holds its autoscaler's bounds itself.
    pub maximum_field: Option<String>,
}

enum Source {
    Stored(Arc<Object>),
    Written(Box<Written>),
}

pub struct Written {
    content: Content,
    path: PathBuf,
    is_of_overlay: bool,
    /// By `generateName`, so that no other manifest is of the same object.
    is_unnamed: bool,
    cluster_label: Option<String>,
    pub replicas_at: FilePosition,
    pub maximum_at: Option<FilePosition>,
    /// The rules that have reported it.
    pub reported_by: Vec<Cow<'static, str>>,
}

enum Content {
    /// As text, since a repository's objects would not all fit in memory.
    Json(Box<str>),
    /// Whole, since where its links lead depends on the place of its file.
    Linked(Arc<Object>),
}

impl<'a> Scaling<'a> {
    /// `object` is the manifest as it would be stored and linked, and has the `findings`.
    pub fn add_manifest(
        &mut self,
        (key, configured): (EngineKey, &'a ConfiguredEngine),
        (object, manifest): (&Object, &Manifest),
        existing: i64,
        findings: &[Finding],
    ) {
        let content = match object.cluster_api() {
            None => Content::Json(object.raw.to_string().into()),
            Some(_) if is_entry(object) => Content::Linked(object.clone().into()),
            Some(_) => return,
        };
        let maximum = object.own_maximum();
        let written = Written {
            content,
            maximum_at: maximum.map(|(_, at)| manifest.origin.locate(&manifest.document, &at)),
            path: manifest.origin.path.clone(),
            is_of_overlay: manifest.origin.is_kustomization(),
            is_unnamed: object.metadata.name.is_empty(),
            cluster_label: object.cluster_label().map(str::to_owned),
            replicas_at: manifest.origin.locate(&manifest.document, "spec.replicas"),
            reported_by: findings.iter().map(|it| it.rule.clone()).collect(),
        };
        self.add(key, configured, Entry::new(object, Source::Written(written.into()), existing));
    }

    /// Takes the batch's autoscalers, and notes what it could not read.
    pub fn add_rest(&mut self, batch: &mut Manifests) {
        self.from_files.append(&mut batch.autoscalers);
        self.may_lack_sets |= !batch.incomplete.is_empty()
            || batch.not_checked.iter().any(|it| it.object.kind == Kind::MachineSet.as_str());
    }

    /// Whether that cluster has an entry of Cluster API or HyperShift.
    pub fn has_linked(&self, key: EngineKey) -> bool {
        let mut entries = self.clusters.get(&key).into_iter().flat_map(|it| &it.entries);
        entries.any(|entry| entry.id.linked_kind.is_some())
    }

    pub fn has_autoscaler_files(&self) -> bool {
        !self.from_files.is_empty()
    }

    /// After the manifests, each of which takes the place of its stored namesake. `objects` are
    /// all that the cluster stores, linked.
    pub fn add_stored(
        &mut self,
        (key, configured): (EngineKey, &'a ConfiguredEngine),
        objects: impl IntoIterator<Item: Borrow<Object>>,
        autoscalers: StoredAutoscalers,
    ) {
        let (counts, objects) = (Existing::new(&configured.engine), Vec::from_iter(objects));
        let objects = objects.iter().map(Borrow::<Object>::borrow);
        for object in objects.clone().filter(|it| is_entry(it)) {
            let existing = counts.of(object).unwrap_or_default();
            let source = Source::Stored(Object::clone(object).into());
            self.add(key, configured, Entry::new(object, source, existing));
        }
        let cluster = self.clusters.entry(key).or_insert_with(|| Cluster::new(configured));
        let waiting = Waiting::among(objects);
        for Entry { id, kind, existing, .. } in &mut cluster.entries {
            *existing = waiting.deduct(&ObjectName::new(*kind, &id.namespace, &id.name), *existing);
        }
        cluster.autoscaler.clone_from(&autoscalers.of_cluster);
        cluster.stored = autoscalers;
    }

    fn add(&mut self, key: EngineKey, configured: &'a ConfiguredEngine, entry: Entry) {
        let entries =
            &mut self.clusters.entry(key).or_insert_with(|| Cluster::new(configured)).entries;
        let namesakes = self.by_name.entry((key.0, entry.id.clone())).or_default();
        let is_same = |index: &usize| entries.get(*index).is_some_and(|it| it.is_same_as(&entry));
        let same = namesakes.iter().filter(|it| it.0 == key).map(|it| it.1).find(is_same);
        match same.and_then(|index| entries.get_mut(index)) {
            Some(same) if entry.replaces(same) => *same = entry,
            Some(_) => {}
            None => {
                namesakes.push((key, entries.len()));
                entries.push(entry);
            }
        }
    }
}

/// An autoscaler may name even a MachineSet that is being deleted.
fn is_entry(object: &Object) -> bool {
    object.kind == Kind::MachineSet || stands_for_machines(object)
}

impl<'a> Cluster<'a> {
    fn new(configured: &'a ConfiguredEngine) -> Self {
        Self { configured, entries: Vec::new(), stored: Default::default(), autoscaler: None }
    }

    /// Its members are the entries, in their order.
    pub async fn census(&self, with_faults: bool, wait_limit: WaitLimit) -> Census {
        let member = |entry: &Entry| {
            let object = self.object(entry);
            let of_autoscaler = entry.autoscaler.as_ref().map(|it| it.spec.max_replicas);
            let maximum = match object.cluster_api() {
                Some(_) => object.own_maximum().map(|(maximum, _)| maximum),
                None => of_autoscaler.or_else(|| object.annotated_maximum()),
            };
            Member { object, existing: entry.existing, maximum }
        };
        let ConfiguredEngine { engine, client, .. } = self.configured;
        let members = self.entries.iter().map(member);
        let mut census = Census::read(engine, members, with_faults, wait_limit).await;
        if let Some(autoscaler) = &self.autoscaler {
            let nodes = match client {
                Some(client) => count_nodes(client).await,
                None => None,
            };
            census.limit_by(autoscaler, nodes);
        }
        census
    }

    pub fn object(&self, entry: &Entry) -> Arc<Object> {
        match &entry.source {
            Source::Stored(object) => Arc::clone(object),
            Source::Written(written) => match &written.content {
                Content::Linked(object) => Arc::clone(object),
                Content::Json(json) => {
                    let raw = serde_json::from_str(json).unwrap_or_default();
                    let info = self.configured.engine.view().info();
                    Arc::new(Object::new(entry.kind, raw, &entry.id.namespace, &info))
                }
            },
        }
    }
}

impl Entry {
    fn new(object: &Object, source: Source, existing: i64) -> Self {
        let (id, replicas) = (ObjectId::of(object), object.wanted_machines());
        let maximum_field = object.own_maximum().map(|(_, field)| field);
        Self { id, kind: object.kind, source, existing, replicas, autoscaler: None, maximum_field }
    }

    pub fn written(&self) -> Option<&Written> {
        match &self.source {
            Source::Written(written) => Some(written),
            Source::Stored(_) => None,
        }
    }

    pub fn lacks_machines(&self) -> bool {
        self.kind.is_set()
            && self.kind != Kind::ControlPlaneMachineSet
            && self.existing < self.replicas
    }

    /// One inventory may stand for several clusters whose sets have the same names.
    fn is_same_as(&self, namesake: &Self) -> bool {
        let both = self.written().zip(namesake.written());
        both.is_none_or(|(own, other)| own.cluster_label == other.cluster_label && !own.is_unnamed)
    }

    /// As in an apply, the later manifest wins. Two overlays are alternatives, of which the larger
    /// counts.
    fn replaces(&self, earlier: &Self) -> bool {
        self.written().zip(earlier.written()).is_some_and(|(own, other)| {
            let are_alternatives =
                own.is_of_overlay && other.is_of_overlay && own.path != other.path;
            !are_alternatives || self.replicas > earlier.replicas
        })
    }
}
