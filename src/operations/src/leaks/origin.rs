//! Evidence that a machine controller launched a resource. Pure.
//!
//! The cluster's tag is no evidence: a hand-made worker must carry it too.

use std::collections::{BTreeMap, BTreeSet};

use machineguard_model::resource::{Resource, ResourceKind};

use super::{Claims, CloudResources};

pub const UNKNOWN_ORIGIN: &str = "nothing shows that a machine controller launched it";
pub const CLUSTER_API_ORIGIN: &str = "the orphans of Cluster API and HyperShift are only reported";

/// How the API server completes a `generateName`. It has no vowels, so that it spells no word.
const SUFFIX_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH: usize = 5;
const MAX_PREFIX_LENGTH: usize = 58;

/// Where the installer runs CAPA, whose instances the Machine API then takes over.
const INSTALLER_NAMESPACE: &str = "openshift-cluster-api-guests";

/// What is known of each resource, by id. It outlives the Machine that gave it.
#[derive(Clone, Debug, Default)]
pub struct Origins {
    evidence: BTreeMap<String, String>,
    of_cluster_api: BTreeSet<String>,
}

impl Origins {
    /// Adds what the cluster shows now, and forgets what the cloud no longer has.
    pub fn update(&mut self, cloud: &CloudResources, claims: &Claims) {
        self.evidence.retain(|id, _| cloud.get(id).is_some());
        self.of_cluster_api.retain(|id| cloud.get(id).is_some());
        for resource in cloud.all() {
            if cloud
                .with_parents(resource)
                .any(|it| self.is_cluster_apis(it) || shows_cluster_api(it, claims))
            {
                self.of_cluster_api.insert(resource.id.clone());
            }
            if let Some(evidence) = direct_evidence(resource, claims) {
                self.evidence.entry(resource.id.clone()).or_insert(evidence);
            }
        }
        // Not volumes: one that outlives its instance was attached so that it would.
        let ports =
            cloud.of_kind(ResourceKind::Interface).chain(cloud.of_kind(ResourceKind::Trunk));
        for port in ports.filter(|port| port.is_owned()) {
            let mut hosts = cloud.with_parents(port).skip(1);
            if let Some(host) = hosts.find(|host| self.evidence.contains_key(&host.id)) {
                self.evidence
                    .entry(port.id.clone())
                    .or_insert_with(|| format!("it is a part of {host}"));
            }
        }
    }

    pub fn of(&self, resource: &Resource) -> Option<&str> {
        self.evidence.get(&resource.id).map(String::as_str)
    }

    /// Whether Cluster API launched it, or the instance that it is a part of.
    pub fn is_cluster_apis(&self, resource: &Resource) -> bool {
        self.of_cluster_api.contains(&resource.id)
    }
}

fn shows_cluster_api(resource: &Resource, claims: &Claims) -> bool {
    resource.launched_for.as_ref().is_some_and(|(namespace, _)| namespace != INSTALLER_NAMESPACE)
        || claims.of_cluster_api.contains(&resource.id.to_lowercase())
        || machine_names(resource).any(|name| claims.of_cluster_api.contains(name))
}

pub(super) fn direct_evidence(resource: &Resource, claims: &Claims) -> Option<String> {
    if let Some(machine) = claims.machine_recording(&resource.id) {
        return Some(format!("{machine} recorded it"));
    }
    machine_names(resource).find_map(|name| {
        let by_machine = claims.machine_names.get(name).map(|it| format!("it is named after {it}"));
        by_machine.or_else(|| {
            let set = claims.machine_sets.iter().find(|set| generates(set, name))?;
            Some(format!("it has a name that MachineSet {set} generates"))
        })
    })
}

/// The names of the Machines for which a controller would give `resource` its name.
fn machine_names(resource: &Resource) -> impl Iterator<Item = &str> {
    let name = resource.name.as_str();
    let is_usual = |suffix: &str| match resource.kind {
        ResourceKind::Instance | ResourceKind::SecurityGroup => false,
        // A spec may choose any suffix, but so may someone who makes a `-backup`.
        _ if resource.controller_marked => true,
        ResourceKind::Volume => suffix == "root",
        ResourceKind::Interface | ResourceKind::Trunk => suffix.parse::<u8>().is_ok(),
    };
    let stems = name.rmatch_indices('-').filter_map(move |(end, _)| {
        name.get(..end).filter(|_| name.get(end + 1..).is_some_and(is_usual))
    });
    [name].into_iter().chain(stems).filter(|name| !name.is_empty())
}

fn generates(set: &str, name: &str) -> bool {
    let prefix = format!("{set}-");
    name.strip_prefix(prefix.get(..MAX_PREFIX_LENGTH).unwrap_or(&prefix)).is_some_and(|suffix| {
        suffix.len() == SUFFIX_LENGTH && suffix.chars().all(|c| SUFFIX_ALPHABET.contains(c))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_generates_five_characters_that_spell_no_word() {
        assert!(generates("pool", "pool-x7k2p"));
        for name in ["pool-debug", "pool-1", "pool-x7k2pp", "pool-a-x7k2p", "poolx7k2p", "pool"] {
            assert!(!generates("pool", name), "{name}");
        }
        assert!(generates(&"a".repeat(63), &format!("{}x7k2p", "a".repeat(58))));
    }
}
