//! What a new snapshot lacks, through a failure, that an older one has. Pure.

use std::collections::BTreeSet;

use machineguard_cloud::inventory::Inventory;
use machineguard_model::{Platform, SecretRef};
use serde_json::to_value;

use super::{EVERYTHING, Extent, IncompleteSections, Snapshot};

impl Snapshot {
    pub fn lost_sections(&self, old: &Inventory) -> BTreeSet<&'static str> {
        let mut lost = BTreeSet::new();
        for sections in self.incomplete.iter().filter(|it| it.extent != Extent::Partial) {
            for entry in entries(old, sections) {
                let had = |section: &&str| *section == EVERYTHING || entry.get(section).is_some();
                lost.extend(sections.sections.iter().copied().filter(had));
            }
        }
        lost
    }
}

/// The entries that may be for the account of `sections`. What either leaves unsaid matches.
fn entries(old: &Inventory, sections: &IncompleteSections) -> Vec<serde_json::Value> {
    let IncompleteSections { platform, scope, secret, .. } = sections;
    let matches = |their_scope: Option<&String>, their_secret: &Option<SecretRef>| {
        let same_secret = secret.as_ref().zip(their_secret.as_ref());
        same_secret.is_none_or(|(ours, theirs)| *ours == theirs.or_in(&ours.namespace))
            && (secret.is_none() || their_scope.is_none_or(|theirs| theirs == scope))
    };
    match platform {
        Platform::Aws => (old.aws.iter().filter(|it| matches(Some(&it.region), &it.secret)))
            .flat_map(to_value)
            .collect(),
        Platform::OpenStack => (old.openstack.iter())
            .filter(|it| matches(it.cloud_name.as_ref(), &it.secret))
            .flat_map(to_value)
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use machineguard_model::facts::{Cause, Unknown};

    use super::*;

    #[test]
    fn only_what_the_old_file_has_for_that_account_is_lost() {
        let old = "version: 1\naws:\n- {region: r, secret: {namespace: ns, name: a}, zones: []}";
        let old = Inventory::parse(old.as_bytes()).unwrap();
        let lost = |name: &str, section, extent| {
            let sections = IncompleteSections {
                platform: Platform::Aws,
                scope: "r".into(),
                secret: Some(SecretRef { namespace: "ns".into(), name: name.into() }),
                sections: vec![section],
                extent,
                reason: Unknown::new(Cause::Unavailable, "down"),
            };
            let new = Snapshot { inventory: old.clone(), incomplete: vec![sections] };
            !new.lost_sections(&old).is_empty()
        };
        assert!(lost("a", "zones", Extent::Omitted));
        assert!(lost("a", "zones", Extent::NotPermitted));
        assert!(lost("a", EVERYTHING, Extent::Omitted));
        assert!(!lost("a", "zones", Extent::Partial));
        assert!(!lost("a", "images", Extent::Omitted));
        assert!(!lost("b", EVERYTHING, Extent::Omitted));
    }
}
