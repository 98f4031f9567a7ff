//! From a listing of images to what is done with each. Pure.

use std::collections::BTreeSet;

use machineguard_cloud::{ProtectionChange, ProtectionState};

use super::decision::{Action, Decision, Demand, Standing};
use super::holder::{Holder, is_infra_id};
use super::managed::ManagedImages;
use crate::images::{ListedImage, Listing, MissingImage, Usage, User};

pub struct Plan {
    /// One for each image that is in use or has a mark.
    pub steps: Vec<Step>,
    pub missing: Vec<MissingImage>,
    /// While there is any, no holder lets go of an image.
    pub unsearched: Vec<String>,
}

pub struct Step {
    pub listed: ListedImage,
    pub(super) demand: Demand,
    pub(super) decision: Decision,
    /// Why the change was not made.
    pub error: Option<String>,
}

impl Plan {
    pub fn protect(listing: Listing, managed: &ManagedImages) -> Self {
        let mut examined = BTreeSet::new();
        if listing.is_complete() {
            examined.extend(listing.stored_clusters.iter().cloned().map(Holder::Cluster));
            examined.extend(listing.manifest_clusters.iter().cloned().map(Holder::Manifests));
        }
        let clusters = listing.stored_clusters.clone();
        let mut plan = Self::new(listing, |listed| {
            let holders = listed.used_by.iter().flat_map(|user| holders(user, &clusters));
            let holders = BTreeSet::from_iter(holders);
            Demand {
                wanted: holders.iter().map(Holder::mark).collect(),
                released: examined.difference(&holders).map(Holder::mark).collect(),
                has_other_users: listed.usage != Usage::Unused,
                deleted_with: managed.get(&listed.image.id).cloned(),
            }
        });
        for step in plan.steps.iter_mut().filter(|it| it.standing() == Standing::Unprotected) {
            if step.listed.used_by.iter().any(|user| user.role.is_some()) {
                step.error =
                    Some("its users belong to no known cluster, so give --infra-id".into());
            }
        }
        plan
    }

    /// Takes back what one cluster and its manifests hold, whatever uses it.
    pub fn unprotect(listing: Listing, infra_id: &str) -> Self {
        let holders = [Holder::Cluster, Holder::Manifests].map(|of| of(infra_id.to_owned()));
        let released = holders.iter().map(Holder::mark).collect();
        let demand = Demand { released, ..Demand::default() };
        Self::new(listing, |_| demand.clone())
    }

    fn new(listing: Listing, demand: impl Fn(&ListedImage) -> Demand) -> Self {
        let Listing { images, missing, unsearched, .. } = listing;
        let step = |listed: ListedImage| {
            let (image, demand) = (&listed.image.protection, demand(&listed));
            let matters = !demand.wanted.is_empty()
                || (image.is_own && !(image.marks.is_empty() && listed.used_by.is_empty()));
            let decision = Decision::new(image, &demand);
            matters.then_some(Step { listed, demand, decision, error: None })
        };
        let mut steps = Vec::from_iter(images.into_iter().filter_map(step));
        steps.sort_by_key(|step| (step.action(), step.standing()));
        Self { steps, missing, unsearched }
    }

    /// By image.
    pub fn changes(&self) -> Vec<(&str, &ProtectionChange)> {
        let changing = self.steps.iter().filter(|step| step.is_change());
        changing.map(|step| (&*step.listed.image.id, &step.decision.change)).collect()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.error.is_some())
    }
}

/// An instance counts only for a cluster that was searched. Any other may be somebody else's, whose
/// pipeline or uninstall has to delete the image.
fn holders<'a>(user: &'a User, searched: &'a BTreeSet<String>) -> impl Iterator<Item = Holder> {
    let counts = |id: &&String| is_infra_id(id) && (user.role.is_some() || searched.contains(*id));
    let holder = if user.is_in_file { Holder::Manifests } else { Holder::Cluster };
    user.clusters.iter().filter(counts).cloned().map(holder)
}

impl Step {
    pub fn action(&self) -> Action {
        self.decision.action()
    }

    /// Whether it changes the image, or has.
    pub fn is_change(&self) -> bool {
        self.action() != Action::None && self.error.is_none()
    }

    /// After the change or, if that failed, without it.
    pub fn standing(&self) -> Standing {
        match (self.error.as_ref().map(|_| self.action()), self.decision.standing) {
            (Some(Action::Protect), _) => Standing::Unprotected,
            (Some(Action::Lift), Standing::DeletedByUninstall) => Standing::BlocksUninstall,
            (Some(Action::Lift), _) => Standing::Protected,
            (_, standing) => standing,
        }
    }

    /// The marks on it, at that same time.
    pub fn marks(&self) -> &BTreeSet<String> {
        if self.error.is_some() { &self.before().marks } else { &self.decision.marks }
    }

    /// Whether a searched cluster or manifest uses it.
    pub fn is_wanted(&self) -> bool {
        !self.demand.wanted.is_empty()
    }

    pub(super) fn before(&self) -> &ProtectionState {
        &self.listed.image.protection
    }
}
