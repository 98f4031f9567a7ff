//! What a cluster has in EC2, and its removal.

pub(crate) mod listing;
mod marks;
pub(crate) mod removal;
mod resources;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_trait::async_trait;
use backon::Retryable;
use listing::Selection;
use machineguard_cloud::{Listing, OwnedResources, Removal};
use machineguard_model::aws::MAX_FILTER_VALUES;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::resource::ResourceKind::{Instance, Interface, SecurityGroup, Volume};
use machineguard_model::resource::{LaunchedInstance, Owner, Resource, ResourceKind};

use crate::provider::AwsCloud;
use crate::queries::records;

/// Listing a cluster takes many calls, and a busy account seldom lets them all through at once.
const THROTTLE_PAUSES: [Duration; 3] =
    [Duration::from_millis(300), Duration::from_secs(1), Duration::from_secs(3)];

#[async_trait]
impl OwnedResources for AwsCloud {
    async fn list(&self, owner: &Owner) -> Result<Listing, Unknown> {
        // The stock Machine API credentials may list neither interfaces nor volumes.
        let mut unlisted = BTreeMap::new();
        let mut if_permitted = |kind, listed: Result<Vec<Resource>, Unknown>| match listed {
            Err(refusal) if refusal.cause == Cause::NotPermitted => {
                unlisted.insert(kind, refusal);
                Ok(Vec::new())
            }
            listed => listed,
        };

        // All of them, since any group's rules may name one of ours.
        let mut found = self.list_kind(owner, SecurityGroup, Selection::All).await?;
        let our_groups = owned_ids(&found, SecurityGroup);

        // The filters only narrow the listings down. What is kept is decided here.
        let keys = marks::cluster_tag_keys(&owner.infra_id);
        for kind in [Instance, Interface, Volume] {
            found
                .extend(if_permitted(kind, self.list_any_of(owner, kind, "tag-key", &keys).await)?);
        }
        let members = self.list_any_of(owner, Interface, "group-id", &our_groups).await;
        found.extend(if_permitted(Interface, members)?);
        // What is attached may go with its instance, so its protection counts even if it is not ours.
        let our_instances = owned_ids(&found, Instance);
        for kind in [Interface, Volume] {
            let filter = "attachment.instance-id";
            let parts = self.list_any_of(owner, kind, filter, &our_instances).await;
            found.extend(if_permitted(kind, parts)?);
        }
        // A volume with several attachments names only the first.
        let deleted_with_owned: BTreeSet<String> = (found.iter().filter(|it| it.is_owned()))
            .flat_map(|instance| instance.deletes_with_it.clone())
            .collect();
        found.retain(|resource| {
            resource.is_owned()
                || resource.control_plane
                || deleted_with_owned.contains(&resource.id)
                || resource.groups.iter().any(|group| our_groups.contains(group))
                || resource.attached_to.as_ref().is_some_and(|id| our_instances.contains(id))
        });
        let mut found: BTreeMap<_, _> = found.into_iter().map(keyed).collect();

        let holders: Vec<String> = (found.values().filter(|it| it.kind == Interface))
            .filter_map(|interface| interface.attached_to.clone())
            .filter(|id| !found.contains_key(&(Instance, id.clone())))
            .collect();
        let instances = self.list_any_of(owner, Instance, "instance-id", &holders).await?;
        found.extend(instances.into_iter().filter(|it| holders.contains(&it.id)).map(keyed));
        Ok(Listing { resources: found.into_values().collect(), unlisted })
    }

    async fn instances(&self) -> Result<Vec<LaunchedInstance>, Unknown> {
        let listed = self
            .read(|session| async move { listing::instances(&session.ec2, Selection::All).await });
        Ok(listed.await?.into_iter().filter_map(resources::launched).collect())
    }

    async fn cluster_ids(&self) -> Result<BTreeSet<String>, Unknown> {
        let instances = self.instances().await?;
        let mut ids: BTreeSet<_> = instances.into_iter().flat_map(|it| it.clusters).collect();
        let groups = self.read(|session| async move {
            listing::security_groups(&session.ec2, Selection::All).await
        });
        for group in groups.await? {
            ids.extend(marks::cluster_ids(&records::tags(group.tags)).map(str::to_owned));
        }
        Ok(ids)
    }

    async fn get(
        &self,
        owner: &Owner,
        kind: ResourceKind,
        id: &str,
    ) -> Result<Option<Resource>, Unknown> {
        let found = self.list_kind(owner, kind, Selection::Id(id)).await?;
        let Some(mut resource) = found.into_iter().find(|resource| resource.id == id) else {
            return Ok(None);
        };
        if kind == Instance && !resource.deleting && !resource.protected {
            resource.protected = self.has_termination_protection(id).await?;
        }
        Ok(Some(resource))
    }

    async fn remove(&self, kind: ResourceKind, id: &str) -> Result<Removal, Unknown> {
        removal::remove(&self.session().await?.ec2, kind, id).await
    }

    async fn revoke_references(&self, group: &str, others: &[String]) -> Result<(), Unknown> {
        removal::revoke_references(&self.session().await?.ec2, group, others).await
    }
}

impl AwsCloud {
    async fn list_kind(
        &self,
        owner: &Owner,
        kind: ResourceKind,
        selection: Selection<'_>,
    ) -> Result<Vec<Resource>, Unknown> {
        let list = || {
            self.read(
                |session| async move { listing::list(&session.ec2, kind, selection, owner).await },
            )
        };
        list.retry(THROTTLE_PAUSES.into_iter()).when(|error| error.cause == Cause::Throttled).await
    }

    /// Asks nothing if there are no values.
    async fn list_any_of(
        &self,
        owner: &Owner,
        kind: ResourceKind,
        filter: &'static str,
        values: &[String],
    ) -> Result<Vec<Resource>, Unknown> {
        let mut found = Vec::new();
        for values in values.chunks(MAX_FILTER_VALUES) {
            found.extend(self.list_kind(owner, kind, Selection::AnyOf(filter, values)).await?);
        }
        Ok(found)
    }

    async fn has_termination_protection(&self, id: &str) -> Result<bool, Unknown> {
        let asked = self.read(|session| async move {
            listing::has_termination_protection(&session.ec2, id).await
        });
        match asked.await {
            // Not knowing is safe: EC2 itself refuses to terminate a protected instance.
            Err(refusal) if refusal.cause == Cause::NotPermitted => Ok(false),
            answer => answer,
        }
    }
}

fn owned_ids(resources: &[Resource], kind: ResourceKind) -> Vec<String> {
    let owned = resources.iter().filter(|resource| resource.kind == kind && resource.is_owned());
    owned.map(|resource| resource.id.clone()).collect()
}

fn keyed(resource: Resource) -> ((ResourceKind, String), Resource) {
    ((resource.kind, resource.id.clone()), resource)
}
