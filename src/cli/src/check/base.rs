//! `--base`: the manifests as they were at an earlier Git revision.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, ensure};
use machineguard_model::names::CLUSTER_LABEL;
use machineguard_model::text::quoted;
use machineguard_model::{Family, Kind, Object};
use serde_json::Value;

use super::manifest_review::Before;
use crate::git;
use crate::manifests::{
    Manifest, Manifests, ObjectId, Options, Repository, TypeMeta, is_candidate, place_of,
};
use crate::project::{FileLinks, Project, Sections};

/// The file or kustomization that applies an object, and the object.
type Place = (PathBuf, ObjectId);

pub struct Base {
    pub revision: String,
    namespace: String,
    tenant_namespace: String,
    /// For each section.
    links: Vec<FileLinks>,
    /// The objects that are still where they were.
    in_place: HashMap<Place, Vec<Earlier>>,
    /// The others, which have been moved or removed.
    displaced: HashMap<ObjectId, Vec<Earlier>>,
    /// The kustomizations that an overlay built on.
    bases: HashSet<PathBuf>,
    unseen: Unseen,
    /// The section of the paths that are in no cluster.
    default_section: usize,
}

pub struct Earlier {
    pub kind: Kind,
    /// Relative to the root of the repository.
    pub file: String,
    /// Text takes far less memory than the value.
    json: String,
    section: usize,
    cluster_label: Option<String>,
    /// If nothing claims it, the change removes it.
    is_missed: AtomicBool,
}

/// What one revision has and could not judge.
#[derive(Default)]
struct Gaps {
    unreadable: HashSet<PathBuf>,
    unchecked: HashSet<Place>,
}

/// Where an object of one revision may be in the other, without having been judged there.
#[derive(Default)]
struct Unseen {
    origins: HashSet<PathBuf>,
    names: HashSet<String>,
}

impl Gaps {
    fn add(&mut self, batch: &Manifests, in_tree: impl Fn(&Path) -> PathBuf) {
        self.unreadable.extend(batch.incomplete.iter().map(|path| in_tree(path)));
        let ours = batch.not_checked.iter().filter(|it| it.object.known_kind().is_some());
        self.unchecked.extend(ours.map(|it| (in_tree(&it.origin), it.object.clone())));
    }

    /// What both revisions leave unchecked is none of the objects that either has judged.
    fn beyond(&self, other: &Self) -> Unseen {
        let own = || self.unchecked.difference(&other.unchecked);
        Unseen {
            origins: own().map(|(origin, _)| origin).chain(&self.unreadable).cloned().collect(),
            names: own().map(|(_, object)| object.name.clone()).collect(),
        }
    }
}

impl Unseen {
    fn may_be(&self, (origin, object): &Place) -> bool {
        self.origins.contains(origin) || self.names.contains(&object.name)
    }
}

impl Earlier {
    pub fn manifest(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

impl Base {
    /// `namespace` is that of objects that name none.
    pub async fn read(
        revision: &str,
        paths: &[PathBuf],
        project: &Project,
        namespace: &str,
    ) -> anyhow::Result<Self> {
        let (root, scope) = relative_to_root(paths)?;
        let commit = git::resolve(&root, revision)?;
        if !git::is_ancestor_of_head(&root, &commit) {
            crate::output::eprint_line(format!(
                "note: {} has commits that this branch lacks, and the files count as undoing them. \
                 To leave those out, give --base {revision}...",
                quoted(revision)
            ));
        }
        let scratch = tempfile::tempdir()?;
        let copy = scratch.path().canonicalize()?.join("tree");
        git::check_out(&root, &commit, &copy)?;
        // An object may have come here from a file elsewhere.
        let mut deleted = git::deleted_since(&root, &commit)?;
        deleted.retain(|file| is_candidate(file) && !scope.iter().any(|it| file.starts_with(it)));
        let filter = project.options.filter.for_copy(&copy, &root);
        let options = Options { filter, ..project.options.clone() };

        let mut base = Self {
            revision: revision.to_owned(),
            namespace: namespace.to_owned(),
            tenant_namespace: project.sections.tenant_namespace.clone(),
            links: Vec::new(),
            in_place: HashMap::new(),
            displaced: HashMap::new(),
            bases: HashSet::new(),
            unseen: Unseen::default(),
            default_section: project.sections.section_of(Path::new("")),
        };
        let (mut present, mut gaps_now, mut gaps_then) =
            (HashSet::new(), Gaps::default(), Gaps::default());
        for batch in project.repository.read() {
            present.extend(batch.objects().map(|it| (it.origin.path.clone(), base.id_of(it))));
            gaps_now.add(&batch, Path::to_owned);
        }
        let in_tree = |path: &Path| root.join(path.strip_prefix(&copy).unwrap_or(path));
        let mut found = Vec::new();
        for (paths, is_in_scope) in [(scope, true), (deleted, false)] {
            let paths = paths.iter().map(|path| copy.join(path)).filter(|path| path.exists());
            let repository = Repository::open(&Vec::from_iter(paths), &options).await;
            if is_in_scope {
                base.links = project.links_of(&repository, in_tree).await;
            }
            base.bases.extend(repository.bases().map(|path| in_tree(path)));
            for batch in repository.read() {
                gaps_then.add(&batch, in_tree);
                found.extend(batch.objects().map(|manifest| {
                    let origin = in_tree(&manifest.origin.path);
                    let earlier = Earlier {
                        kind: manifest.kind,
                        file: origin.strip_prefix(&root).unwrap_or(&origin).display().to_string(),
                        json: manifest.document.value.to_string(),
                        section: project.sections.section_of(&origin),
                        cluster_label: cluster_label(manifest),
                        is_missed: is_in_scope.into(),
                    };
                    ((origin, base.id_of(manifest)), earlier)
                }));
            }
        }
        let unseen_now = gaps_now.beyond(&gaps_then);
        for (place, earlier) in found {
            earlier.is_missed.fetch_and(!unseen_now.may_be(&place), Relaxed);
            if present.contains(&place) {
                base.in_place.entry(place).or_default().push(earlier);
            } else {
                base.displaced.entry(place.1).or_default().push(earlier);
            }
        }
        Ok(Self { unseen: gaps_then.beyond(&gaps_now), ..base })
    }

    pub fn before(&self, manifest: &Manifest, section: usize) -> Before<'static> {
        let (place, label) =
            ((manifest.origin.path.clone(), self.id_of(manifest)), cluster_label(manifest));
        let namesakes = self.in_place.get(&place).map(Vec::as_slice).unwrap_or_default();
        let is_untouched =
            |it: &Earlier| namesakes.len() > 1 && it.manifest() == manifest.document.value;
        let unmoved =
            namesakes.iter().max_by_key(|it| (it.cluster_label == label, is_untouched(it)));
        if let Some(earlier) = unmoved {
            return Before::Manifest(earlier.manifest());
        }
        // A cluster's old folder is in no section once the configuration has followed a rename.
        let may_have_moved = |it: &&Earlier| {
            let is_renamed = it.section == self.default_section && label.is_some();
            it.cluster_label == label && (it.section == section || is_renamed)
        };
        match self.displaced.get(&place.1).into_iter().flatten().find(may_have_moved) {
            Some(earlier) if self.bases.contains(&place.0) => Before::Abandoned(earlier.manifest()),
            Some(earlier) => {
                earlier.is_missed.store(false, Relaxed);
                Before::Manifest(earlier.manifest())
            }
            None if self.unseen.may_be(&place) => {
                Before::Unknown(format!("not every object could be read at {}", self.revision))
            }
            None => Before::Absent,
        }
    }

    /// With the launches that its links led to at the revision.
    pub fn link(&self, sections: &Sections, place: &Path, object: Object) -> Object {
        match self.links.get(sections.section_of(place)) {
            Some(files) => sections.link_through(files, place, object),
            None => object,
        }
    }

    /// That of an object which names none.
    pub fn namespace_of(&self, kind: Kind) -> &str {
        if kind.family() == Family::MachineApi { &self.namespace } else { &self.tenant_namespace }
    }

    /// After [`Self::before`] has seen every manifest. In order of file.
    pub fn removed(&self) -> Vec<&Earlier> {
        let mut removed = Vec::from_iter(
            self.displaced.values().flatten().filter(|it| it.is_missed.load(Relaxed)),
        );
        removed.sort_by_key(|earlier| (&earlier.file, &earlier.json));
        removed
    }

    fn id_of(&self, manifest: &Manifest) -> ObjectId {
        let kind = manifest.kind;
        let stated = TypeMeta { api_version: kind.api_version(), kind: kind.as_str().to_owned() };
        let mut id = ObjectId::written_in(&manifest.document.value, &stated);
        if id.namespace.is_empty() {
            self.namespace_of(kind).clone_into(&mut id.namespace);
        }
        id
    }
}

fn cluster_label(manifest: &Manifest) -> Option<String> {
    let field = manifest.kind.machine_field(&format!("metadata.labels[{CLUSTER_LABEL}]"));
    Some(manifest.document.get(&field)?.as_str()?.to_owned())
}

/// The repository of `paths`, and the paths within it.
fn relative_to_root(paths: &[PathBuf]) -> anyhow::Result<(PathBuf, Vec<PathBuf>)> {
    let (mut roots, mut relative) = (HashSet::new(), Vec::new());
    for path in paths {
        let outside = || format!("{} is not in a Git repository", path.display());
        ensure!(path != Path::new("-"), "standard input has no earlier revision");
        let canonical = place_of(path).with_context(|| path.display().to_string())?;
        let root = git::root_of(&canonical).with_context(outside)?;
        relative.push(canonical.strip_prefix(root)?.to_owned());
        roots.insert(root.to_owned());
    }
    ensure!(roots.len() == 1, "the paths are in more than one Git repository");
    Ok((roots.into_iter().collect(), relative))
}
