//! What a new snapshot lacks, through a failure, that an older one has. Pure.

use std::collections::BTreeSet;

use machineguard_cloud::inventory::{Audience, Inventory};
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
    let IncompleteSections { account, audience, .. } = sections;
    let is_users_own = audience.credentials().is_empty();
    let matches = |theirs: Audience| {
        theirs.includes(account) || (is_users_own && theirs.platform == account.platform)
    };
    let regions = old.aws.iter().filter(|it| matches(it.audience())).flat_map(to_value);
    let projects = old.openstack.iter().filter(|it| matches(it.audience())).flat_map(to_value);
    regions.chain(projects).collect()
}

#[cfg(test)]
mod tests {
    use machineguard_model::facts::{Cause, Unknown};
    use machineguard_model::{Account, Platform, SecretRef};

    use super::*;

    #[test]
    fn only_what_the_old_file_has_for_that_account_is_lost() {
        let old = "version: 1\naws:\n- {region: r, secret: {namespace: ns, name: a}, zones: []}";
        let old = Inventory::parse(old.as_bytes()).unwrap();
        let lost = |name: &str, section, extent| {
            let secret = SecretRef { namespace: "ns".into(), name: name.into() };
            let account = Account::new(Platform::Aws, secret, "r");
            let sections = IncompleteSections {
                audience: Audience::of(&account),
                account: account.into(),
                sections: vec![section],
                extent,
                reason: Unknown::new(Cause::Unavailable, "down"),
            };
            let (incomplete, closed) = (vec![sections], Default::default());
            let new = Snapshot { inventory: old.clone(), incomplete, closed };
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
