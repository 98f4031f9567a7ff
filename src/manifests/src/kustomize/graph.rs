//! The kustomizations of a tree, and what each one builds on.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use machineguard_model::documents::{self, Document};

use super::file_in;
use super::references::{Cause, Obstacle, References, Role};
use crate::input::Input;
use crate::walk::{self, Filter};

/// All paths are canonical.
pub struct Kustomization {
    pub file: PathBuf,
    /// Only another kustomization can apply it.
    pub is_component: bool,
    /// The kustomizations that it builds on.
    pub bases: Vec<PathBuf>,
    pub files: Vec<(PathBuf, Role)>,
    pub obstacles: Vec<Obstacle>,
}

/// Each kustomization is read once, when it is first asked for.
#[derive(Default)]
pub struct Graph(HashMap<PathBuf, Rc<Kustomization>>);

impl Graph {
    pub fn get(&mut self, file: &Path) -> Rc<Kustomization> {
        Rc::clone(self.0.entry(file.to_owned()).or_insert_with(|| Rc::new(read(file))))
    }

    /// The kustomizations of `files` and all that they build on, each before its own bases.
    pub fn closure<'a>(
        &mut self,
        files: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Vec<Rc<Kustomization>> {
        let mut seen = HashSet::new();
        let files = files.into_iter().filter(|file| seen.insert((*file).clone()));
        let mut found = Vec::from_iter(files.map(|file| self.get(file)));
        let mut next = 0;
        while let Some(kustomization) = found.get(next).cloned() {
            let bases = kustomization.bases.iter().filter(|base| seen.insert((*base).clone()));
            found.extend(bases.map(|base| self.get(base)));
            next += 1;
        }
        found
    }
}

fn read(file: &Path) -> Kustomization {
    let mut references = References::default();
    let documents = parse(file, &mut references);
    let is_broken = !references.obstacles.is_empty();
    if is_broken && let Ok(read) = Input::found(file, Ok(())).read() {
        references.guess(&read.text);
    }
    documents.iter().for_each(|document| references.add_kustomization(&document.value));
    let mut kustomization = Kustomization {
        file: file.to_owned(),
        is_component: documents
            .iter()
            .any(|it| it.value.get("kind").is_some_and(|it| it == "Component")),
        bases: Vec::new(),
        files: Vec::new(),
        obstacles: Vec::new(),
    };
    // A plug-in's configuration adds references of its own.
    let (mut next, mut seen) = (0, HashSet::new());
    while let Some((written, role)) = references.paths.get(next).cloned() {
        next += 1;
        match file.with_file_name(&written).canonicalize() {
            Ok(path) if seen.insert((path.clone(), role)) => {
                kustomization.add(path, role, &mut references);
            }
            // A folder may be a submodule that is not checked out. A missing file holds nothing.
            Err(_)
                if role != Role::Patch
                    && !is_broken
                    && !walk::is_candidate(Path::new(&written)) =>
            {
                references.obstruct(Cause::Missing, &written);
            }
            _ => {}
        }
    }
    Kustomization { obstacles: references.obstacles, ..kustomization }
}

impl Kustomization {
    fn add(&mut self, path: PathBuf, role: Role, references: &mut References) {
        match (file_in(&path), role) {
            (_, Role::Patch) if !path.is_file() => {}
            // It renders configurations, whose references cannot be known beforehand.
            (Some(base), Role::Plugin) => {
                references.obstruct(Cause::Plugin { is_transparent: true }, "a folder of plug-ins");
                self.bases.push(base);
            }
            (Some(base), _) => self.bases.push(base),
            // A chart, or the manifests of a PolicyGenerator.
            (None, Role::Resource) if path.is_dir() => {
                let files = walk::find(&[path], &Filter::default());
                self.files.extend(files.into_iter().map(|file| (file.path, role)));
            }
            (None, Role::Plugin) => {
                parse(&path, references).iter().for_each(|it| references.add_plugin(&it.value));
                self.files.push((path, role));
            }
            (None, _) => self.files.push((path, role)),
        }
    }
}

fn parse(file: &Path, references: &mut References) -> Vec<Document> {
    let parsed = (Input::found(file, Ok(())).read().map_err(|error| error.message))
        .and_then(|read| documents::parse(&read.text).map_err(|error| error.to_string()));
    parsed.unwrap_or_else(|why| {
        references.obstruct(Cause::Unreadable, &why);
        Vec::new()
    })
}
