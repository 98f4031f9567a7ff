//! Listing and removing what a cluster has in its cloud. Nothing here is cached.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use machineguard_model::facts::Unknown;
use machineguard_model::resource::{LaunchedInstance, Owner, Resource, ResourceKind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Removal {
    /// Accepted, or there was nothing to remove. It may take a while to go.
    Accepted,
    /// Something still depends on it, in the cloud's words. Worth trying again.
    InUse(String),
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub resources: Vec<Resource>,
    /// The kinds that the credentials are expected not to list, with the refusal. Never instances.
    pub unlisted: BTreeMap<ResourceKind, Unknown>,
}

impl Listing {
    /// For callers that cannot do with a part.
    pub fn complete(self) -> Result<Vec<Resource>, Unknown> {
        self.unlisted.into_values().next().map_or(Ok(self.resources), Err)
    }
}

#[async_trait]
pub trait OwnedResources: Send + Sync {
    /// Everything that `owner` owns; whatever, of any owner, holds or refers to one of its security
    /// groups; the instances behind such interfaces; what is attached to its instances; and its
    /// masters. Any failure is an error, except for [`Listing::unlisted`].
    /// Terminated instances are left out.
    async fn list(&self, owner: &Owner) -> Result<Listing, Unknown>;

    /// Every instance here, whoever owns it.
    async fn instances(&self) -> Result<Vec<LaunchedInstance>, Unknown>;

    /// The id of each cluster that has an instance or a security group here.
    async fn cluster_ids(&self) -> Result<BTreeSet<String>, Unknown>;

    /// One resource as it is now. `None` only when the cloud clearly says that it is gone.
    async fn get(
        &self,
        owner: &Owner,
        kind: ResourceKind,
        id: &str,
    ) -> Result<Option<Resource>, Unknown>;

    /// Asks for this one resource to be deleted, and forces nothing.
    async fn remove(&self, kind: ResourceKind, id: &str) -> Result<Removal, Unknown>;

    /// Revokes the rules of `group` that name any of `others`, and no other rule.
    async fn revoke_references(&self, group: &str, others: &[String]) -> Result<(), Unknown>;
}
