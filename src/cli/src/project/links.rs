//! Follows the links of Cluster API and HyperShift through files, and then the cluster. Pure.
//!
//! Folders and overlays may reuse a name, so a link leads to the nearest object that has it: in the
//! same file or overlay, or else under the deepest folder that the two share.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::{Links, ObjectName, Referents};

use crate::manifests::Manifest;

/// An object of a file.
pub struct Written {
    pub name: ObjectName,
    /// The file or kustomization that applies it.
    pub place: PathBuf,
    /// The same, as the user would type it.
    pub place_name: String,
    /// As it would be stored, or why it cannot be read.
    pub referent: Result<Arc<Referent>, Unknown>,
    /// For the lines of its fields.
    pub manifest: Option<Manifest>,
}

/// The namesakes under one path.
#[derive(Clone, Copy)]
struct Namesakes {
    first: usize,
    /// One that differs from the first.
    rival: Option<usize>,
}

#[derive(Default)]
pub struct FileLinks {
    all: Vec<Written>,
    by_name: HashMap<ObjectName, HashMap<PathBuf, Namesakes>>,
    /// By their target, and by which of `all` that name leads them to.
    users: HashMap<(ObjectName, Option<usize>), Vec<Arc<Referent>>>,
    /// The files with objects that each overlay is made of.
    overlays: HashMap<PathBuf, HashSet<PathBuf>>,
    /// The templates that a ClusterClass names.
    pub of_classes: HashSet<ObjectName>,
}

impl FileLinks {
    pub fn new(mut all: Vec<Written>, overlays: HashMap<PathBuf, HashSet<PathBuf>>) -> Self {
        // A template of a manifest is no rival of the manifest.
        all.sort_by_key(|it| it.referent.is_err());
        let mut by_name: HashMap<_, HashMap<_, Namesakes>> = HashMap::new();
        for (index, written) in all.iter().enumerate() {
            let by_path = by_name.entry(written.name.clone()).or_default();
            for path in scopes(&written.place) {
                let alone = Namesakes { first: index, rival: None };
                let Namesakes { first, rival } = by_path.entry(path.to_owned()).or_insert(alone);
                let differs = all.get(*first).is_some_and(|it| it.referent != written.referent);
                *rival = rival.or((differs && written.referent.is_ok()).then_some(index));
            }
        }
        let mut links = Self { all, by_name, overlays, ..Self::default() };
        let mut users: HashMap<_, Vec<_>> = HashMap::new();
        for written in &links.all {
            let Ok(user) = &written.referent else { continue };
            let Some(target) = user.target() else { continue };
            let found = links.nearest(&written.place, &target).map(|it| it.first);
            users.entry((target, found)).or_default().push(Arc::clone(user));
        }
        links.users = users;
        links
    }

    /// What an object at `place` links through. `stored` is the cluster.
    pub fn from<'a>(&'a self, place: &'a Path, stored: &'a dyn Links) -> impl Links + 'a {
        Seen { files: self, place, stored }
    }

    /// The object that `name` leads to from `place`.
    pub fn written(&self, place: &Path, name: &ObjectName) -> Option<&Written> {
        self.all.get(self.nearest(place, name)?.first)
    }

    /// For the objects of a cluster, which lie in no folder.
    pub fn unambiguous(&self) -> Referents {
        let everywhere = self.by_name.values().filter_map(|by_path| by_path.get(Path::new("")));
        let single = everywhere.filter(|it| it.rival.is_none());
        single.filter_map(|it| self.all.get(it.first)?.referent.clone().ok()).collect()
    }

    fn nearest(&self, place: &Path, name: &ObjectName) -> Option<Namesakes> {
        let by_path = self.by_name.get(name)?;
        let found = *scopes(place).find_map(|path| by_path.get(path))?;
        let is_applied_too = |index: &usize| {
            self.all.get(*index).is_some_and(|it| !self.are_alternatives(place, &it.place))
        };
        let mut left = [found.first].into_iter().chain(found.rival).filter(is_applied_too);
        Some(Namesakes { first: left.next()?, rival: left.next() })
    }

    /// Two overlays of one base are for different clusters.
    fn are_alternatives(&self, one: &Path, other: &Path) -> bool {
        let files = self.overlays.get(one).zip(self.overlays.get(other));
        one != other && files.is_some_and(|(one, other)| !one.is_disjoint(other))
    }
}

/// From the nearest to the widest, which also holds standard input.
fn scopes(place: &Path) -> impl Iterator<Item = &Path> {
    place.ancestors().chain(place.is_absolute().then_some(Path::new("")))
}

struct Seen<'a> {
    files: &'a FileLinks,
    place: &'a Path,
    stored: &'a dyn Links,
}

impl Links for Seen<'_> {
    fn get(&self, name: &ObjectName) -> Fact<Arc<Referent>> {
        let Some(Namesakes { first, rival }) = self.files.nearest(self.place, name) else {
            return self.stored.get(name);
        };
        match [Some(first), rival].map(|index| self.files.all.get(index?)) {
            [Some(first), Some(rival)] => {
                let (one, other) = (&first.place_name, &rival.place_name);
                let detail = match one == other {
                    true => format!("{one} has two that differ"),
                    false => format!("{one} and {other} each have one, and they differ"),
                };
                Fact::Unknown(Unknown::new(Cause::NotCovered, detail))
            }
            [Some(only), None] => only.referent.clone().map_or_else(Fact::Unknown, Fact::Found),
            [None, _] => Fact::Absent,
        }
    }

    fn users_of(&self, name: &ObjectName) -> Result<Vec<Arc<Referent>>, Unknown> {
        let key = (name.clone(), self.files.nearest(self.place, name).map(|it| it.first));
        let mut users = self.files.users.get(&key).cloned().unwrap_or_default();
        let stored = match self.stored.users_of(name) {
            Err(unknown) if users.is_empty() => return Err(unknown),
            stored => stored.unwrap_or_default(),
        };
        let is_replaced = |it: &Arc<Referent>| self.files.nearest(self.place, &it.name).is_some();
        users.extend(stored.into_iter().filter(|it| !is_replaced(it)));
        Ok(users)
    }
}
