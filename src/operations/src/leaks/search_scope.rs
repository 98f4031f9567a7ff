//! The accounts in which a cluster's resources may be, and listing them.

use std::sync::Arc;

use machineguard_cloud::{Cloud, Listing, OwnedResources};
use machineguard_engine::Engine;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::resource::{Owner, Ownership, Resource, ResourceKind};
use machineguard_model::text::counted;

use super::claim_source::AccountUsage;
use super::{CloudResources, ClusterClaimSource, Error, UnlistedKind};

/// How many recorded instances are asked for by id, where a listing has none of them.
const MAX_PROBES: usize = 5;

/// One account's part of a cloud.
#[derive(Clone)]
pub struct CloudAccount(pub Arc<dyn Cloud>);

impl CloudAccount {
    pub fn place(&self) -> String {
        self.0.place()
    }

    pub fn owned_resources(&self) -> Result<&dyn OwnedResources, Error> {
        let recorded = || Unknown::new(Cause::NotCovered, "its resources cannot be listed");
        self.0.owned_resources().ok_or_else(|| self.failed(recorded()))
    }

    /// Complete, or an error.
    pub async fn list(&self, owner: &Owner) -> Result<Vec<Resource>, Error> {
        self.listing(owner).await?.complete().map_err(|reason| self.failed(reason))
    }

    async fn listing(&self, owner: &Owner) -> Result<Listing, Error> {
        self.owned_resources()?.list(owner).await.map_err(|reason| self.failed(reason))
    }

    pub(super) async fn get(
        &self,
        owner: &Owner,
        kind: ResourceKind,
        id: &str,
    ) -> Result<Option<Resource>, Error> {
        self.owned_resources()?.get(owner, kind, id).await.map_err(|reason| self.failed(reason))
    }

    fn failed(&self, reason: Unknown) -> Error {
        Error::Cloud { place: self.place(), reason }
    }
}

/// Everywhere that one cluster's resources may be.
pub struct SearchScope {
    pub owner: Owner,
    pub(super) accounts: Vec<(CloudAccount, AccountUsage)>,
}

impl SearchScope {
    /// The accounts that the cluster's Machines and sets name.
    pub async fn of_cluster(
        engine: &Engine,
        cluster: &ClusterClaimSource<'_>,
    ) -> Result<Self, Error> {
        let info = engine.view().info();
        let named = cluster.accounts(&info).await?;
        if named.is_empty() {
            return Err(Error::NoAccount);
        }
        let infra_id = info.infra_id.clone().filter(|id| !id.is_empty()).ok_or(Error::NoInfraId)?;
        let connect = |(account, usage): (_, AccountUsage)| match engine.cloud(&account) {
            Ok(client) => Ok((CloudAccount(client), usage)),
            Err(reason) => Err(Error::Credentials { object: usage.object, reason }),
        };
        let owner = Owner::new(&infra_id, cluster.namespaces);
        Ok(Self { owner, accounts: named.into_iter().map(connect).collect::<Result<_, _>>()? })
    }

    pub fn accounts(&self) -> impl Iterator<Item = &CloudAccount> {
        self.accounts.iter().map(|(account, _)| account)
    }

    pub fn account_of(&self, resource: &Resource, cloud: &CloudResources) -> Option<&CloudAccount> {
        self.accounts().nth(*cloud.accounts.get(&resource.id)?)
    }

    /// Two Secrets may lead to one account, so a resource counts where it is first seen.
    pub async fn list(&self) -> Result<CloudResources, Error> {
        let (mut cloud, mut has_marks) = (CloudResources::default(), Vec::new());
        for (index, account) in self.accounts().enumerate() {
            let Listing { resources, unlisted } = account.listing(&self.owner).await?;
            has_marks.push(resources.iter().any(Resource::is_owned));
            for (kind, why) in unlisted {
                let entry = UnlistedKind { kind, place: account.place(), reason: why.to_string() };
                if !cloud.unlisted.contains(&entry) {
                    cloud.unlisted.push(entry);
                }
            }
            for resource in resources {
                cloud.accounts.entry(resource.id.clone()).or_insert(index);
                cloud.resources.entry(resource.id.clone()).or_insert(resource);
            }
        }
        let cluster_is_visible = has_marks.contains(&true);
        for ((account, usage), has_marks) in self.accounts.iter().zip(has_marks) {
            // The wrong credentials make a controller fail every Machine, so those count too
            // while nothing of the cluster is visible.
            let recorded = [&usage.live[..], &usage.failed].concat();
            if (usage.live.is_empty() && cluster_is_visible)
                || self.has_any(account, &recorded, &cloud).await?
            {
                continue;
            }
            let instances = counted(recorded.len(), "instance");
            let mut reason = format!("it holds none of the {instances} that Machines record");
            if !has_marks {
                reason += ", so the credentials may be for another project or account";
                return Err(account.failed(Unknown::new(Cause::Credentials, reason)));
            }
            let kind = ResourceKind::Instance;
            cloud.unlisted.push(UnlistedKind { kind, place: account.place(), reason });
        }
        Ok(cloud)
    }

    /// True also when nothing is recorded. A listing lacks an instance that has no mark.
    async fn has_any(
        &self,
        account: &CloudAccount,
        recorded: &[String],
        cloud: &CloudResources,
    ) -> Result<bool, Error> {
        // An admin is shown another project's server too, which is foreign.
        let is_here = |found: &Resource| !matches!(found.ownership, Ownership::Foreign(_));
        if recorded.is_empty() || recorded.iter().filter_map(|id| cloud.get(id)).any(is_here) {
            return Ok(true);
        }
        for id in recorded.iter().take(MAX_PROBES) {
            let found = account.get(&self.owner, ResourceKind::Instance, id).await?;
            if found.as_ref().is_some_and(is_here) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
