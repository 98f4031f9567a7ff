//! Surveys manifests, each in its own cluster's cloud.

use std::collections::BTreeMap;

use machineguard_model::Source;
use machineguard_operations::impact::{Category, FilePlace, Locator, Search, Survey};

use crate::cluster_name::ClusterName;
use crate::connected_cluster::ConnectedCluster;
use crate::manifests::{FilePosition, Manifest, Manifests, PolicyManifest};
use crate::project::{Decoded, Project, Sections};

/// What one row of a report is about.
#[derive(Default)]
pub struct Part {
    pub name: ClusterName,
    pub surveys: Vec<Survey>,
    /// Beside what the surveys could not search.
    pub unsearched: Vec<String>,
    /// The warning about each that was used.
    pub stale_inventories: Vec<String>,
}

pub struct Found {
    pub files: usize,
    /// One for each of the project's live clusters, if they are a fleet, and last all else.
    pub parts: Vec<Part>,
}

/// `with_instances` adds those of each account that a manifest names.
pub async fn survey(project: &Project, category: Category, with_instances: bool) -> Found {
    let (mut searches, mut rest) = (BTreeMap::new(), Manifests::default());
    let mut add = async |manifest: &Manifest| {
        let Decoded { object, engine } = project.sections.decode(manifest);
        let configured = project.sections.engine(engine);
        let search =
            searches.entry(engine).or_insert_with(|| Search::new(&configured.engine, category));
        let written = Written { manifest, sections: &project.sections };
        search.add_manifest(&object, configured.mismatch(&object), &written).await;
    };
    let mut templates = Vec::new();
    for batch in project.repository.read() {
        for manifest in batch.found {
            match manifest.kind.is_template() {
                true => templates.push(manifest),
                false => add(&manifest).await,
            }
        }
        rest.files += batch.files;
        rest.policies.extend(batch.policies);
        // An autoscaler names nothing in the cloud.
        rest.not_checked
            .extend(batch.not_checked.into_iter().filter(|it| !it.object.is_autoscaler()));
        rest.errors.extend(batch.errors);
    }

    for template in &templates {
        add(template).await;
    }

    let rows = project.clusters.rows();
    let row = |(cluster, why): (&ConnectedCluster, Option<String>)| Part {
        name: cluster.name.clone(),
        unsearched: Vec::from_iter(why.map(|why| format!("the cluster: {why}"))),
        ..Part::default()
    };
    let mut parts = Vec::from_iter(rows.iter().zip(project.clusters.unidentified()).map(row));
    let mut last = Part::default();
    last.unsearched.extend(rest.not_checked.iter().map(ToString::to_string));
    last.unsearched.extend(rest.errors.iter().map(ToString::to_string));
    if searches.is_empty() && last.unsearched.is_empty() {
        last.unsearched.push("the paths: they hold no Machine or set".to_owned());
    }

    let covered = Vec::from_iter(searches.values().flat_map(Search::platforms));
    for (engine, mut search) in searches {
        let configured = project.sections.engine(engine);
        let flagged = configured.policy_files.iter();
        let flagged = flagged.filter(|it| !rest.policies.iter().any(|other| is_same(it, other)));
        for it in rest.policies.iter().chain(flagged) {
            let locate = |field: &str| place(it.origin.locate(&it.document, field));
            search.add_policy(&it.policy, &covered, locate).await;
        }
        if with_instances {
            search.add_instances(false).await;
        }
        let part = parts.get_mut(engine.1).unwrap_or(&mut last);
        part.name.add(configured);
        part.stale_inventories.extend(configured.stale_inventory.clone());
        part.surveys.push(search.finish());
    }
    parts.push(last);
    Found { files: rest.files, parts }
}

struct Written<'a> {
    manifest: &'a Manifest,
    sections: &'a Sections,
}

impl Locator for Written<'_> {
    fn field(&self, field: &str) -> Option<FilePlace> {
        Some(place(self.manifest.origin.locate(&self.manifest.document, field)))
    }

    fn source(&self, source: &Source) -> Option<FilePlace> {
        self.sections.locate(self.manifest, source).map(place)
    }
}

fn is_same(one: &PolicyManifest, other: &PolicyManifest) -> bool {
    one.policy.name == other.policy.name
        && one.document.value.get("spec") == other.document.value.get("spec")
}

fn place(FilePosition { file, line, .. }: FilePosition) -> FilePlace {
    FilePlace { file, line }
}
