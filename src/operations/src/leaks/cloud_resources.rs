//! What a listing of the cloud found. Pure.

use std::collections::BTreeMap;
use std::{fmt, iter};

use machineguard_model::resource::{Resource, ResourceKind};
use serde::Serialize;

/// Subport, trunk, parent port, instance. The limit also ends a cycle.
const LONGEST_CHAIN: usize = 4;

/// Resources by id, and what each is attached to.
#[derive(Clone, Debug, Default)]
pub struct CloudResources {
    pub(super) resources: BTreeMap<String, Resource>,
    /// For each id, the index of the account that listed it.
    pub(super) accounts: BTreeMap<String, usize>,
    pub unlisted: Vec<UnlistedKind>,
}

/// A kind of resource that the credentials do not show in one place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UnlistedKind {
    pub kind: ResourceKind,
    pub place: String,
    pub reason: String,
}

impl fmt::Display for UnlistedKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "could not look at {}s in {}: {}", self.kind.as_str(), self.place, self.reason)
    }
}

impl CloudResources {
    pub fn get(&self, id: &str) -> Option<&Resource> {
        self.resources.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values()
    }

    pub fn of_kind(&self, kind: ResourceKind) -> impl Iterator<Item = &Resource> {
        self.all().filter(move |resource| resource.kind == kind)
    }

    /// `resource`, what it is attached to, and so on, as far as they were listed.
    pub fn with_parents<'a>(
        &'a self,
        resource: &'a Resource,
    ) -> impl Iterator<Item = &'a Resource> {
        iter::successors(Some(resource), |child| self.get(child.attached_to.as_deref()?))
            .take(LONGEST_CHAIN)
    }

    /// What is attached to `resource`, directly or not.
    pub fn attachments<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        self.all()
            .filter(|other| self.with_parents(other).skip(1).any(|above| above.id == resource.id))
    }

    /// The interfaces in `group`, and the other groups whose rules name it.
    pub fn holders<'a>(&'a self, group: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        self.all().filter(|other| other.id != group.id && other.groups.contains(&group.id))
    }
}

impl FromIterator<Resource> for CloudResources {
    fn from_iter<I: IntoIterator<Item = Resource>>(resources: I) -> Self {
        let resources = resources.into_iter().map(|found| (found.id.clone(), found)).collect();
        Self { resources, ..Self::default() }
    }
}

/// How reports name a resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ResourceName {
    pub(crate) kind: ResourceKind,
    pub(crate) id: String,
    name: String,
}

impl From<&Resource> for ResourceName {
    fn from(resource: &Resource) -> Self {
        Self { kind: resource.kind, id: resource.id.clone(), name: resource.name.clone() }
    }
}
