//! The objects of files that links lead through, each as the cluster would have it once applied.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{ClusterInfo, Kind, ObjectName};
use serde_json::{Value, json};

use super::config::Config;
use super::links::{FileLinks, Written};
use crate::connected_cluster::ConnectedCluster;
use crate::manifests::{Manifest, Manifests, NotChecked, ObjectId, Repository};
use crate::stored::{Collection, StoredObjects};

/// The API server gives it to every Namespace.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

const COMPLETED_BY_CONTROLLERS: [Kind; 4] =
    [Kind::Cluster, Kind::AwsCluster, Kind::OpenStackCluster, Kind::HostedCluster];

/// The objects of one section of the configuration.
#[derive(Default)]
pub struct FileReferents {
    manifests: Vec<(PathBuf, Manifest)>,
    unread: Vec<(PathBuf, NotChecked)>,
    of_classes: Vec<ObjectId>,
    overlays: HashMap<PathBuf, HashSet<PathBuf>>,
}

impl FileReferents {
    /// For each section. `place_of` gives the place in the working tree of an origin's path.
    pub(super) fn read(
        repository: &Repository,
        config: &Config,
        place_of: impl Fn(&Path) -> PathBuf,
    ) -> Vec<Self> {
        let mut all = BTreeMap::<usize, Self>::new();
        let locate = |path: &Path| {
            let place = place_of(path);
            (config.section_of(&place), place)
        };
        for Manifests { found, linked, not_checked, class_templates, .. } in repository.linked() {
            for manifest in found.into_iter().chain(linked) {
                let (section, place) = locate(&manifest.origin.path);
                all.entry(section).or_default().manifests.push((place, manifest));
            }
            for unread in not_checked.into_iter().filter(NotChecked::is_applied) {
                let (section, place) = locate(&unread.origin);
                all.entry(section).or_default().unread.push((place, unread));
            }
            for (path, template) in class_templates {
                all.entry(locate(&path).0).or_default().of_classes.push(template);
            }
        }
        for (path, files) in repository.overlays() {
            let (section, place) = locate(path);
            all.entry(section).or_default().overlays.insert(place, files.clone());
        }
        (0..=config.clusters.len())
            .map(|section| all.remove(&section).unwrap_or_default())
            .collect()
    }

    /// `namespace` is for the objects that name none.
    pub async fn applied_to(
        self,
        cluster: Option<&ConnectedCluster>,
        namespace: &str,
    ) -> FileLinks {
        let collection = |it: &Manifest| {
            let own = Some(namespace_of(it)).filter(|own| !own.is_empty());
            Collection::of(it.kind, own.unwrap_or(namespace), &it.document.value)
        };
        let mut stored = StoredObjects::default();
        if let Some(ConnectedCluster { client, .. }) = cluster {
            let manifests = self.manifests.iter().map(|(_, it)| it);
            let wanted = manifests.filter(|it| it.kind != Kind::Namespace).map(collection);
            stored.read(client, wanted.collect(), &ClusterInfo::default()).await;
        }
        let readable = self.manifests.into_iter().map(|(place, mut manifest)| {
            let collection = collection(&manifest);
            // The lines are found without it.
            let mut raw = manifest.document.value.take();
            let name = raw.pointer("/metadata/name").and_then(Value::as_str).unwrap_or_default();
            let stored = stored.find(&collection, name);
            // Without what its controller has written, it could make a sound launch look wrong.
            let doubt = stored.err().filter(|_| COMPLETED_BY_CONTROLLERS.contains(&manifest.kind));
            if let Ok(Some(stored)) = stored {
                raw = stored.with_applied(&raw);
            } else if manifest.kind == Kind::Namespace {
                let label = json!({"metadata": {"labels": {NAME_LABEL: name}}});
                json_patch::merge(&mut raw, &label);
            }
            let referent = Referent::read(manifest.kind, &raw, &collection.namespace);
            Written {
                name: referent.name.clone(),
                place,
                place_name: manifest.origin.name.clone(),
                referent: match doubt {
                    Some(why) => Err(Unknown::new(Cause::NotCovered, why.to_owned())),
                    None => Ok(Arc::new(referent)),
                },
                manifest: Some(manifest),
            }
        });
        let unread = self.unread.into_iter().filter_map(|(place, it)| {
            let (name, place_name) = (it.object.linked_name(namespace)?, it.position.file);
            let referent = Err(Unknown::new(Cause::NotCovered, it.reason));
            Some(Written { name, place, place_name, referent, manifest: None })
        });
        let all = Vec::from_iter(readable.chain(unread));
        if let Some(cluster) = cluster.filter(|_| !all.is_empty()) {
            let referents = Vec::from_iter(all.iter().filter_map(|it| it.referent.clone().ok()));
            cluster.view.read_for_files(&referents).await;
        }
        let mut links = FileLinks::new(all, self.overlays);
        let of_classes = self.of_classes.iter().filter_map(|it| it.linked_name(namespace));
        links.of_classes = HashSet::<ObjectName>::from_iter(of_classes);
        links
    }
}

fn namespace_of(manifest: &Manifest) -> &str {
    let namespace = manifest.document.value.pointer("/metadata/namespace");
    namespace.and_then(Value::as_str).unwrap_or_default()
}
