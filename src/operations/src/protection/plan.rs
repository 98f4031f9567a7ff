//! From a listing of images to what is done with each. Pure.

use std::collections::BTreeSet;

use machineguard_cloud::{ProtectionChange, ProtectionState};
use machineguard_model::Access;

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
    /// Whether a search of that could have changed the plan.
    pub is_incomplete: bool,
}

pub struct Step {
    pub listed: ListedImage,
    pub(super) demand: Demand,
    pub(super) decision: Decision,
    /// Why the change was not made.
    pub error: Option<String>,
}

/// In which accounts a plan may change anything.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The Machine API's, or the user's own.
    Own,
    /// Also those that the identities of Cluster API and HyperShift lead to.
    AlsoTenants,
}

impl Plan {
    pub fn protect(mut listing: Listing, managed: &ManagedImages, reach: Reach) -> Self {
        for listed in listing.images.iter_mut().filter(|_| reach == Reach::Own) {
            // No decision changes an image that is not the account's own.
            listed.image.protection.is_own &= listed.account.access == Access::Direct;
        }
        let clusters = listing.stored_clusters.clone();
        let files = listing.manifest_clusters.iter().cloned().map(Holder::Manifests);
        let examined =
            BTreeSet::from_iter(clusters.iter().cloned().map(Holder::Cluster).chain(files));
        let demand = |listed: &ListedImage, may_release: bool| {
            let holders = listed.used_by.iter().flat_map(|user| holders(user, &clusters));
            let holders = BTreeSet::from_iter(holders);
            let released = examined.difference(&holders).filter(|_| may_release);
            Demand {
                wanted: holders.iter().map(Holder::mark).collect(),
                released: released.map(Holder::mark).collect(),
                has_other_users: matches!(listed.usage, Usage::InUse | Usage::Unreferenced),
                deleted_with: managed.get(&listed.image.id).cloned(),
            }
        };
        // A cluster that the user did not ask about can only keep a mark from being removed.
        let is_held_up = |listed: &ListedImage| {
            let decide = |it| Decision::new(&listed.image.protection, &demand(listed, it));
            decide(true) != decide(false)
        };
        let is_complete = listing.is_complete();
        let is_incomplete = listing.unsearched.len() > listing.unasked_gaps
            || (!is_complete && listing.images.iter().any(is_held_up));
        let mut plan =
            Self { is_incomplete, ..Self::new(listing, |listed| demand(listed, is_complete)) };
        for step in plan.steps.iter_mut().filter(|it| it.standing() == Standing::Unprotected) {
            if step.listed.used_by.iter().any(|user| user.role.is_some() && !user.is_unasked) {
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
                || (listed.image.is_own && !(image.marks.is_empty() && listed.used_by.is_empty()));
            let decision = Decision::new(image, &demand);
            matters.then_some(Step { listed, demand, decision, error: None })
        };
        let mut steps = Vec::from_iter(images.into_iter().filter_map(step));
        steps.sort_by_key(|step| (step.action(), step.standing()));
        Self { steps, missing, is_incomplete: !unsearched.is_empty(), unsearched }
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

/// Only what the user asked about holds an image. Any other cluster or instance may be somebody
/// else's, whose pipeline or uninstall has to delete the image.
fn holders<'a>(user: &'a User, asked: &'a BTreeSet<String>) -> impl Iterator<Item = Holder> {
    let counts = |id: &&String| {
        is_infra_id(id) && !user.is_unasked && (user.role.is_some() || asked.contains(*id))
    };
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

    /// Whether it is a tenant's, and beyond the plan's [`Reach`].
    pub(super) fn is_withheld(&self) -> bool {
        self.listed.image.is_own && !self.before().is_own
    }

    /// Whether it is neither in the Machine API's accounts nor used by its objects.
    pub fn is_only_tenants(&self) -> bool {
        let is_machine_apis = |user: &User| user.role.is_some() && !user.is_linked;
        self.listed.account.access != Access::Direct
            && !self.listed.used_by.iter().any(is_machine_apis)
    }

    /// Whether a manifest, or a cluster that was asked about, uses it.
    pub fn is_wanted(&self) -> bool {
        !self.demand.wanted.is_empty()
    }

    /// Whether such a user needs it, and the cloud would still delete it.
    pub fn is_exposed(&self) -> bool {
        let is_used = self.is_withheld() && !self.listed.used_by.is_empty();
        (self.is_wanted() || is_used) && !self.standing().is_protected()
    }

    pub(super) fn before(&self) -> &ProtectionState {
        &self.listed.image.protection
    }
}
