//! What a search found. Pure.

use std::fmt;

use machineguard_model::{Family, Kind, ObjectName};
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Impact {
    /// Whether any of the cluster's accounts has the target. `None` if that is not known.
    pub exists: Option<bool>,
    /// How many were examined.
    pub objects: usize,
    /// How many of them depend on the target.
    #[serde(skip)]
    pub users: usize,
    pub dependents: Vec<Dependent>,
    /// Launched from the target, and not the instance of a Machine among the dependents.
    pub instances: Vec<Instance>,
    pub undetermined: Vec<PossibleDependent>,
    /// What could not be searched at all, and why.
    pub unsearched: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name {
    pub kind: &'static str,
    /// Empty for a policy.
    pub namespace: String,
    pub name: String,
    /// Only where the kind's name is also one of the Machine API's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<Family>,
}

impl From<ObjectName> for Name {
    fn from(ObjectName { kind, namespace, name }: ObjectName) -> Self {
        let is_ambiguous = matches!(kind, Kind::CapiMachine | Kind::CapiMachineSet);
        Self { kind: kind.as_str(), namespace, name, family: is_ambiguous.then(|| kind.family()) }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, namespace, name, family } = self;
        let family = if family.is_some() { "Cluster API " } else { "" };
        let separator = if namespace.is_empty() { "" } else { "/" };
        write!(f, "{family}{kind} {namespace}{separator}{name}")
    }
}

/// Where a reference is written, if the dependent only links to that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LinkedField {
    pub object: Name,
    pub field: String,
    #[serde(flatten)]
    pub place: Option<FilePlace>,
}

#[derive(PartialEq, Eq, Serialize)]
pub struct Dependent {
    pub object: Name,
    pub field: String,
    #[serde(flatten)]
    pub place: Option<FilePlace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<LinkedField>,
    /// What would break without the target.
    pub effect: &'static str,
}

#[derive(PartialEq, Eq, Serialize)]
pub struct Instance {
    pub id: String,
    pub name: String,
    /// The ids that its marks name.
    pub clusters: Vec<String>,
}

/// A field that may or may not depend on the target.
#[derive(PartialEq, Eq, Serialize)]
pub struct PossibleDependent {
    pub object: Name,
    pub field: String,
    #[serde(flatten)]
    pub place: Option<FilePlace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<LinkedField>,
    pub reason: String,
}

/// Where a manifest has a field.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FilePlace {
    pub file: String,
    pub line: usize,
}

impl fmt::Display for FilePlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Impact {
    pub fn is_in_use(&self) -> bool {
        !self.dependents.is_empty() || !self.instances.is_empty()
    }

    /// Takes in all that `other` found, but not whether the target exists.
    pub(super) fn absorb(&mut self, other: Self) {
        self.objects += other.objects;
        self.users += other.users;
        self.dependents.extend(other.dependents);
        self.instances.extend(other.instances);
        self.undetermined.extend(other.undetermined);
        self.unsearched.extend(other.unsearched);
    }
}
