//! What every Kubernetes object says about itself.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Kind, names};

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub generate_name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: String,
    pub deletion_timestamp: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<Reference>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub controller: bool,
}

impl Reference {
    pub fn known_kind(&self) -> Option<Kind> {
        // Only a manifest can lack the group, since the API server requires it of an owner.
        let group = self.api_version.split_once('/').map(|(group, _)| group);
        Kind::of(group.unwrap_or(names::API_GROUP), &self.kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_is_known_by_its_group_and_kind() {
        let kind = |api_version: &str| {
            let (api_version, kind) = (api_version.to_owned(), "MachineSet".to_owned());
            Reference { api_version, kind, ..Reference::default() }.known_kind()
        };
        assert_eq!(kind("machine.openshift.io/v1beta1"), Some(Kind::MachineSet));
        assert_eq!(kind("cluster.x-k8s.io/v1beta1"), Some(Kind::CapiMachineSet));
        assert_eq!(kind("cluster.k8s.io/v1alpha1"), None);
    }
}
