//! The objects that a launch of Cluster API or HyperShift is spread over.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cluster_api::Referent;
use crate::facts::{Fact, Unknown};
use crate::{Kind, ObjectName};

/// Answers from memory: no method may block.
pub trait Links {
    /// A kind without namespaces has the empty one.
    fn get(&self, name: &ObjectName) -> Fact<Arc<Referent>>;

    /// The objects whose [`Referent::target`] is `name`.
    fn users_of(&self, name: &ObjectName) -> Result<Vec<Arc<Referent>>, Unknown>;
}

/// Objects that are all at hand.
#[derive(Clone, Debug, Default)]
pub struct Referents {
    by_name: BTreeMap<ObjectName, Arc<Referent>>,
    /// Each target with each of its users. A set for each target would take five times the memory.
    users: BTreeSet<(ObjectName, ObjectName)>,
}

impl Referents {
    /// Replaces a namesake.
    pub fn insert(&mut self, referent: Arc<Referent>) {
        self.remove(&referent.name);
        if let Some(target) = referent.target() {
            self.users.insert((target, referent.name.clone()));
        }
        self.by_name.insert(referent.name.clone(), referent);
    }

    pub fn remove(&mut self, name: &ObjectName) {
        if let Some(target) = self.by_name.remove(name).and_then(|gone| gone.target()) {
            self.users.remove(&(target, name.clone()));
        }
    }

    /// Those whose names come just before and after `name`, as do the Machines of one set.
    pub fn neighbours(&self, name: &ObjectName) -> impl Iterator<Item = &Arc<Referent>> {
        let before = self.by_name.range(..name).next_back();
        before.into_iter().chain(self.by_name.range(name..).next()).map(|(_, referent)| referent)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Referent>> {
        self.by_name.values()
    }
}

impl FromIterator<Arc<Referent>> for Referents {
    fn from_iter<I: IntoIterator<Item = Arc<Referent>>>(referents: I) -> Self {
        let mut all = Self::default();
        referents.into_iter().for_each(|referent| all.insert(referent));
        all
    }
}

impl Links for Referents {
    fn get(&self, name: &ObjectName) -> Fact<Arc<Referent>> {
        self.by_name.get(name).cloned().map_or(Fact::Absent, Fact::Found)
    }

    fn users_of(&self, name: &ObjectName) -> Result<Vec<Arc<Referent>>, Unknown> {
        let before_any_user = (name.clone(), ObjectName::new(Kind::Machine, "", ""));
        let users = self.users.range(before_any_user..).take_while(|(target, _)| target == name);
        Ok(users.filter_map(|(_, user)| self.by_name.get(user)).cloned().collect())
    }
}

/// A cluster as it would be once some files are applied.
pub struct Applied<'a> {
    pub files: &'a Referents,
    pub stored: &'a dyn Links,
}

impl Links for Applied<'_> {
    fn get(&self, name: &ObjectName) -> Fact<Arc<Referent>> {
        self.files.by_name.get(name).cloned().map_or_else(|| self.stored.get(name), Fact::Found)
    }

    fn users_of(&self, name: &ObjectName) -> Result<Vec<Arc<Referent>>, Unknown> {
        let mut users = self.files.users_of(name)?;
        let stored = match self.stored.users_of(name) {
            Err(unknown) if users.is_empty() => return Err(unknown),
            stored => stored.unwrap_or_default(),
        };
        users.extend(stored.into_iter().filter(|it| !self.files.by_name.contains_key(&it.name)));
        Ok(users)
    }
}
