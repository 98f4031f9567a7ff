//! What a cluster has in its project: servers, trunks, ports, volumes and security groups.
//!
//! Raw: typed servers and ports have no tags, which prove ownership. The typed call for volumes
//! misses a `volumev3` catalog, and there is none for trunks or security groups.

mod all_clusters;
pub mod marks;
pub mod purpose;
pub mod read;
pub mod records;
pub mod remove;
mod resources;

use std::collections::BTreeSet;

use async_trait::async_trait;
use machineguard_cloud::{Listing, OwnedResources, Removal};
use machineguard_model::facts::Unknown;
use machineguard_model::resource::{LaunchedInstance, Owner, Resource, ResourceKind};

use crate::provider::Project;

#[async_trait]
impl OwnedResources for Project {
    async fn list(&self, owner: &Owner) -> Result<Listing, Unknown> {
        let resources = read::list_owned(self.session().await?, owner).await?;
        Ok(Listing { resources, ..Listing::default() })
    }

    async fn instances(&self) -> Result<Vec<LaunchedInstance>, Unknown> {
        all_clusters::instances(self.session().await?).await
    }

    async fn cluster_ids(&self) -> Result<BTreeSet<String>, Unknown> {
        all_clusters::cluster_ids(self.session().await?).await
    }

    async fn get(
        &self,
        owner: &Owner,
        kind: ResourceKind,
        id: &str,
    ) -> Result<Option<Resource>, Unknown> {
        read::get(self.session().await?, owner, kind, id).await
    }

    async fn remove(&self, kind: ResourceKind, id: &str) -> Result<Removal, Unknown> {
        remove::remove(self.session().await?, kind, id).await
    }

    async fn revoke_references(&self, group: &str, others: &[String]) -> Result<(), Unknown> {
        remove::revoke_references(self.session().await?, group, others).await
    }
}
