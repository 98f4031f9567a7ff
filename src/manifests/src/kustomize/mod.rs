//! Which kustomizations are applied, and which of those concern machines.

mod graph;
mod references;
mod render;
mod rendering;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use self::graph::{Graph, Kustomization};
use self::references::{Cause, Obstacle};
pub use self::references::{References, Role};
pub use self::render::{Failure, render};
pub use self::rendering::{Rendering, Sources};
use super::entry::Entry;
use super::input::Input;
use super::kinds::may_concern_machines;
use crate::git;

const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub fn is_named(path: &Path) -> bool {
    NAMES.iter().any(|name| path.ends_with(name))
}

/// Such as `kustomization.yaml.j2`.
pub fn is_template(path: &Path) -> bool {
    super::walk::is_template(path) && is_named(&path.with_extension(""))
}

pub fn file_in(folder: &Path) -> Option<PathBuf> {
    NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// A kustomization that no other builds on, and that has machines or may have some.
pub struct Overlay {
    pub file: PathBuf,
    /// Its own file, and then those of its bases.
    pub kustomizations: Vec<PathBuf>,
    pub files: Vec<(PathBuf, Role)>,
    /// Those of `files` that hold machines.
    pub machine_files: HashSet<PathBuf>,
    /// Why it is not to be rendered.
    pub failure: Option<Failure>,
    /// Whether it may then have machines that none of `files` shows.
    pub hides_objects: bool,
}

/// `inputs` are the files that were found. With `fetches`, a remote base is no obstacle.
pub fn overlays(inputs: &[Input], fetches: bool) -> Vec<Overlay> {
    let mut graph = Graph::default();
    let candidates = candidates(inputs, &mut graph);
    let all = graph.closure(&candidates);
    let bases: HashSet<_> = all.iter().flat_map(|it| &it.bases).collect();
    let mut holds_machines = HashMap::new();
    for (file, _) in all.iter().flat_map(|it| &it.files) {
        holds_machines.entry(file).or_insert_with(|| has_machines(file));
    }
    let holds_machines = |file: &PathBuf| holds_machines.get(file) == Some(&true);
    let relevant = with_dependents(&all, |it| {
        it.files.iter().any(|(file, _)| holds_machines(file))
            || it.obstacles.iter().any(Obstacle::hides_objects)
            // An inline patch can add a set to any object.
            || (it.obstacles.is_empty() && has_machines(&it.file))
    });

    let roots = candidates.iter().filter(|it| relevant.contains(it) && !bases.contains(it));
    let roots = Vec::from_iter(roots.filter(|root| !graph.get(root).is_component));
    let overlay = |root: &PathBuf| {
        let closure = graph.closure([root]);
        let files = Vec::from_iter(closure.iter().flat_map(|it| it.files.clone()));
        let machine_files: HashSet<_> = files
            .iter()
            .map(|(file, _)| file)
            .filter(|file| holds_machines(file))
            .cloned()
            .collect();
        let obstacles = closure.iter().flat_map(|it| &it.obstacles);
        // Where machines depend on a missing file, kustomize is left to report it.
        let obstacles = obstacles.filter(|it| match it.cause {
            Cause::Remote => !fetches,
            Cause::Missing => machine_files.is_empty(),
            Cause::Plugin { .. } | Cause::Unreadable => true,
        });
        let is_broken = |it: &Obstacle| it.cause == Cause::Unreadable && !machine_files.is_empty();
        let obstacle = obstacles.max_by_key(|it| (is_broken(it), it.hides_objects(), it.cause));
        let hides_objects = obstacle.is_some_and(Obstacle::hides_objects);
        let failure = obstacle.map(|it| match is_broken(it) {
            true => Failure::Broken(it.reason()),
            false => Failure::NotRendered(it.reason()),
        });
        let kustomizations = closure.iter().map(|it| it.file.clone()).collect();
        Overlay { file: root.clone(), kustomizations, files, machine_files, failure, hides_objects }
    };
    roots.into_iter().map(overlay).collect()
}

/// The kustomizations among `inputs`, and those further up of which an input is a patch.
fn candidates(inputs: &[Input], graph: &mut Graph) -> Vec<PathBuf> {
    let paths = || inputs.iter().filter(|input| !input.is_pipe()).map(|input| &input.path);
    let found: HashSet<_> = paths().collect();
    let is_applied =
        |path: &&PathBuf| is_named(path) && path.is_file() && !super::helm::is_template(path);
    let mut candidates = Vec::from_iter(paths().filter(is_applied).cloned());
    let mut seen = HashSet::new();
    for path in paths() {
        for folder in path.ancestors().skip(1).take_while(|folder| seen.insert(*folder)) {
            let is_patch = |(file, role): &(_, _)| *role != Role::Resource && found.contains(file);
            let outer = file_in(folder).filter(|file| !found.contains(file));
            candidates.extend(outer.filter(|file| graph.get(file).files.iter().any(is_patch)));
            if git::is_root(folder) {
                break;
            }
        }
    }
    candidates
}

/// The files of those of `all` that are `wanted`, or build on one that is.
fn with_dependents(
    all: &[Rc<Kustomization>],
    wanted: impl Fn(&Kustomization) -> bool,
) -> HashSet<&PathBuf> {
    let mut dependents: HashMap<_, Vec<_>> = HashMap::new();
    for kustomization in all {
        for base in &kustomization.bases {
            dependents.entry(base).or_default().push(&kustomization.file);
        }
    }
    let mut pending = Vec::from_iter(all.iter().filter(|it| wanted(it)).map(|it| &it.file));
    let mut found = HashSet::new();
    while let Some(file) = pending.pop() {
        found.insert(file);
        pending.extend(dependents.remove(file).unwrap_or_default());
    }
    found
}

/// A file that cannot be read may well hold some.
fn has_machines(file: &Path) -> bool {
    let input = Input::found(file, Ok(()));
    let entries = input.read().and_then(|read| match may_concern_machines(&read.text) {
        true => input.entries(&read),
        false => Ok(Vec::new()),
    });
    entries.ok().is_none_or(|entries| entries.iter().any(Entry::concerns_machines))
}
