//! Finds the files under the paths of the command line.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::input::{Input, STDIN};
use super::kustomize;
use crate::git;

const MANIFEST_EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const TEMPLATE_EXTENSIONS: [&str; 9] =
    ["j2", "jinja", "jinja2", "tpl", "tmpl", "gotmpl", "template", "tftpl", "erb"];

/// What a search leaves out, beside hidden files. The default is nothing.
#[derive(Clone, Default)]
pub struct Filter {
    gitignore: bool,
    /// Patterns, and the folders to which they are relative.
    excludes: Vec<(Gitignore, HashSet<PathBuf>)>,
    /// A copy of a tree, and the tree to which the patterns apply.
    copy: Option<(PathBuf, PathBuf)>,
    /// The paths of clusters. A file counts once in each that links to it.
    pub clusters: HashSet<PathBuf>,
}

impl Filter {
    pub fn gitignore() -> Self {
        Self { gitignore: true, ..Self::default() }
    }

    /// `patterns` are as in `.gitignore`, and `roots` are canonical.
    pub fn exclude(
        &mut self,
        patterns: &[String],
        roots: HashSet<PathBuf>,
    ) -> Result<(), ignore::Error> {
        let mut builder = GitignoreBuilder::new("");
        for pattern in patterns {
            // What a shell completes.
            let below = |root| Path::new(pattern).strip_prefix(root).ok();
            match roots.iter().map(PathBuf::as_path).chain([Path::new(".")]).find_map(below) {
                Some(path) => builder.add_line(None, &format!("/{}", path.display()))?,
                None => builder.add_line(None, pattern)?,
            };
        }
        self.excludes.push((builder.build()?, roots));
        Ok(())
    }

    /// For a checkout of `tree`, which holds only tracked files.
    pub fn for_copy(&self, copy: &Path, tree: &Path) -> Self {
        Self { gitignore: false, copy: Some((copy.to_owned(), tree.to_owned())), ..self.clone() }
    }

    fn in_tree<'a>(&self, path: &'a Path) -> Cow<'a, Path> {
        let moved = self
            .copy
            .as_ref()
            .and_then(|(copy, tree)| Some(tree.join(path.strip_prefix(copy).ok()?)));
        moved.map_or(path.into(), Cow::Owned)
    }

    fn cluster_of(&self, path: &Path) -> Option<&PathBuf> {
        self.in_tree(path).ancestors().find_map(|folder| self.clusters.get(folder))
    }

    fn excludes(&self, path: &Path, is_dir: bool) -> bool {
        let path = &*self.in_tree(path);
        self.excludes.iter().filter(|(patterns, _)| !patterns.is_empty()).any(
            |(patterns, roots)| {
                let roots = path.ancestors().skip(1).filter(|folder| roots.contains(*folder));
                let mut relative = roots.filter_map(|root| path.strip_prefix(root).ok());
                relative.any(|path| patterns.matched_path_or_any_parents(path, is_dir).is_ignore())
            },
        )
    }
}

/// Each file once, however many of the paths lead to it.
pub fn find(paths: &[PathBuf], filter: &Filter) -> Vec<Input> {
    let mut inputs = Vec::from_iter(paths.iter().flat_map(|path| files_at(path, filter)));
    let mut seen = HashSet::new();
    inputs.retain(|input| seen.insert((input.path.clone(), filter.cluster_of(&input.place))));
    inputs
}

/// Absolute and without `..`. A link to a file stays a link, since it belongs where it lies.
pub fn place_of(path: &Path) -> io::Result<PathBuf> {
    match (std::path::absolute(path)?.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.is_file() => Ok(folder.canonicalize()?.join(name)),
        _ => path.canonicalize(),
    }
}

/// The path itself or a folder's manifests, in order of name, and whatever could not be listed.
fn files_at(path: &Path, filter: &Filter) -> Vec<Input> {
    let Some(root) = place_of(path).ok().filter(|_| path != Path::new(STDIN)) else {
        return vec![Input::named(path)];
    };
    if !root.is_dir() {
        let is_wanted = !filter.excludes(&root, false);
        return Vec::from_iter(is_wanted.then(|| Input::named(path).at(root)));
    }
    let is_in_git = filter.gitignore && git::root_of(&root).is_some();
    let place = {
        let (path, root) = (path.to_owned(), root.clone());
        move |found: &Path| root.join(found.strip_prefix(&path).unwrap_or(found))
    };
    let is_wanted = {
        let (filter, place) = (filter.clone(), place.clone());
        move |found: &Path, is_dir| !filter.excludes(&place(found), is_dir)
    };
    let is_entered = is_wanted.clone();
    let walk = WalkBuilder::new(path)
        .standard_filters(false)
        .hidden(filter.copy.is_none())
        .git_ignore(filter.gitignore)
        .git_exclude(is_in_git)
        // Outside a repository, nothing would stop the search for rules short of the root folder.
        .parents(is_in_git)
        .require_git(is_in_git)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(move |it| is_entered(it.path(), it.file_type().is_some_and(|it| it.is_dir())))
        .build();
    let input = |file: &Path| Input::found(file, Ok(())).at(place(file));
    let mut found = Vec::from_iter(walk.filter_map(|entry| {
        match entry {
            Ok(entry) => (entry.file_type()?.is_file() && is_candidate(entry.path()))
                .then(|| input(entry.path())),
            Err(error) => unlisted(path, error),
        }
    }));
    // Neither a pattern nor a dot hides from Git what it tracks.
    let walked: HashSet<_> = found.iter().map(|input| input.place.clone()).collect();
    let tracked = if is_in_git { git::tracked(path) } else { Vec::new() };
    let tracked = tracked.iter().filter(|file| is_candidate(file)).map(|file| path.join(file));
    let missed =
        tracked.filter(|it| !walked.contains(&place(it)) && it.is_file() && is_wanted(it, false));
    found.extend(missed.map(|file| input(&file)));
    found
}

/// A link that loops or dangles hides nothing.
fn unlisted(folder: &Path, error: ignore::Error) -> Option<Input> {
    match error {
        ignore::Error::WithDepth { err, .. } => unlisted(folder, *err),
        ignore::Error::WithPath { path, err } => unlisted(&path, *err),
        ignore::Error::Io(error) if error.kind() != io::ErrorKind::NotFound => {
            Some(Input::found(folder, Err(error.kind().into())))
        }
        _ => None,
    }
}

pub fn is_candidate(path: &Path) -> bool {
    has_extension(path, &MANIFEST_EXTENSIONS) || is_template(path) || kustomize::is_named(path)
}

/// Whether its name says that it is a template.
pub fn is_template(path: &Path) -> bool {
    has_extension(path, &TEMPLATE_EXTENSIONS)
}

fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    path.extension().is_some_and(|found| wanted.iter().any(|it| found.eq_ignore_ascii_case(it)))
}
