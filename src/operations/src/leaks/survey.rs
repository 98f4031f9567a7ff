//! What is in the cloud, and where it was looked for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, iter};

use machineguard_cloud::{Cloud, Listing, OwnedResources};
use machineguard_engine::Engine;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::resource::{Owner, Ownership, Resource, ResourceKind};
use machineguard_model::text::counted;

use super::claim_source::{Recorded, Usage};
use super::{ClusterClaimSource, Error};

/// Subport, trunk, parent port, instance. The limit also ends a cycle.
const LONGEST_LINEAGE: usize = 4;
/// How many recorded instances are asked for by id, where a listing has none of them.
const MAX_PROBES: usize = 5;

/// Resources by id, and how they hang together.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    resources: BTreeMap<String, Resource>,
    /// Which of the [`SearchScope`]' sites listed each.
    sites: BTreeMap<String, usize>,
    unlisted: Vec<UnlistedKind>,
}

/// A kind of resource that the credentials do not show in one place.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct UnlistedKind {
    pub kind: ResourceKind,
    pub place: String,
    pub reason: String,
}

impl fmt::Display for UnlistedKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "could not look at {}s in {}: {}", self.kind.as_str(), self.place, self.reason)
    }
}

impl Survey {
    pub fn unlisted(&self) -> &[UnlistedKind] {
        &self.unlisted
    }

    pub fn get(&self, id: &str) -> Option<&Resource> {
        self.resources.get(id)
    }

    pub fn all(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values()
    }

    pub fn of_kind(&self, kind: ResourceKind) -> impl Iterator<Item = &Resource> {
        self.all().filter(move |resource| resource.kind == kind)
    }

    /// `resource`, what it is attached to, and so on, as far as the survey has them.
    pub fn lineage<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        iter::successors(Some(resource), |child| self.get(child.attached_to.as_deref()?))
            .take(LONGEST_LINEAGE)
    }

    /// What is attached to `resource`, directly or not.
    pub fn attachments<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Resource> {
        self.all().filter(|other| self.lineage(other).skip(1).any(|above| above.id == resource.id))
    }

    pub(super) fn replace(&mut self, resource: Resource) {
        self.resources.insert(resource.id.clone(), resource);
    }
}

impl FromIterator<Resource> for Survey {
    fn from_iter<I: IntoIterator<Item = Resource>>(resources: I) -> Self {
        let resources = resources.into_iter().map(|found| (found.id.clone(), found)).collect();
        Self { resources, ..Self::default() }
    }
}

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
    pub async fn survey(&self, owner: &Owner) -> Result<Vec<Resource>, Error> {
        self.listing(owner).await?.complete().map_err(|reason| self.failed(reason))
    }

    async fn listing(&self, owner: &Owner) -> Result<Listing, Error> {
        self.owned_resources()?.list(owner).await.map_err(|reason| self.failed(reason))
    }

    pub(super) fn failed(&self, reason: Unknown) -> Error {
        Error::Cloud { place: self.place(), reason }
    }
}

/// Everywhere that one cluster's resources may be.
pub struct SearchScope {
    pub owner: Owner,
    pub sites: Vec<CloudAccount>,
    /// For each site, the instances that Machines record in it.
    pub(super) recorded: Vec<Recorded>,
}

impl SearchScope {
    /// The accounts that the cluster's Machines and sets name.
    pub async fn of_cluster(
        engine: &Engine,
        claim_source: &ClusterClaimSource<'_>,
    ) -> Result<Self, Error> {
        let cluster = engine.view().info();
        let accounts = claim_source.accounts(&cluster).await?;
        if accounts.is_empty() {
            return Err(Error::NoAccount);
        }
        let infra_id =
            cluster.infra_id.clone().filter(|id| !id.is_empty()).ok_or(Error::NoInfraId)?;
        let (mut sites, mut recorded) = (Vec::new(), Vec::new());
        for (account, Usage { object, recorded: instances }) in accounts {
            let cloud = engine.cloud(&account);
            sites
                .push(CloudAccount(cloud.map_err(|reason| Error::Credentials { object, reason })?));
            recorded.push(instances);
        }
        let owner = Owner { infra_id, namespaces: claim_source.namespaces.to_vec() };
        Ok(Self { owner, sites, recorded })
    }

    /// Two Secrets may lead to one account, so a resource counts where it is first seen.
    pub async fn survey(&self) -> Result<Survey, Error> {
        let (mut survey, mut has_marks) = (Survey::default(), Vec::new());
        for (index, site) in self.sites.iter().enumerate() {
            let Listing { resources, unlisted } = site.listing(&self.owner).await?;
            has_marks.push(resources.iter().any(Resource::is_owned));
            for (kind, refusal) in unlisted {
                let unlisted_kind =
                    UnlistedKind { kind, place: site.place(), reason: refusal.to_string() };
                if !survey.unlisted.contains(&unlisted_kind) {
                    survey.unlisted.push(unlisted_kind);
                }
            }
            for resource in resources {
                survey.sites.entry(resource.id.clone()).or_insert(index);
                survey.resources.entry(resource.id.clone()).or_insert(resource);
            }
        }
        let cluster_in_sight = has_marks.contains(&true);
        for ((site, Recorded { live, failed }), has_marks) in
            self.sites.iter().zip(&self.recorded).zip(has_marks)
        {
            // The wrong credentials make a controller fail every Machine, so those count too
            // while nothing of the cluster is in sight.
            let recorded = [&live[..], failed].concat();
            if (live.is_empty() && cluster_in_sight)
                || self.shows_any(site, &recorded, &survey).await?
            {
                continue;
            }
            let instances = counted(recorded.len(), "instance");
            let reason = format!("it holds none of the {instances} that Machines record");
            if !has_marks {
                let reason =
                    format!("{reason}, so the credentials may be for another project or account");
                return Err(site.failed(Unknown::new(Cause::Credentials, reason)));
            }
            survey.unlisted.push(UnlistedKind {
                kind: ResourceKind::Instance,
                place: site.place(),
                reason,
            });
        }
        Ok(survey)
    }

    /// True also when nothing is recorded. A survey lacks an instance that has no mark.
    async fn shows_any(
        &self,
        site: &CloudAccount,
        recorded: &[String],
        survey: &Survey,
    ) -> Result<bool, Error> {
        // An admin is shown another project's server too, which is foreign.
        let is_here = |found: &Resource| !matches!(found.ownership, Ownership::Foreign(_));
        if recorded.is_empty() || recorded.iter().filter_map(|id| survey.get(id)).any(is_here) {
            return Ok(true);
        }
        for id in recorded.iter().take(MAX_PROBES) {
            let found = site.owned_resources()?.get(&self.owner, ResourceKind::Instance, id).await;
            if found.map_err(|reason| site.failed(reason))?.as_ref().is_some_and(is_here) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn site_of(&self, resource: &Resource, survey: &Survey) -> Option<&CloudAccount> {
        self.sites.get(*survey.sites.get(&resource.id)?)
    }
}
