//! Sweeping again and again, and the guards between a leak and its deletion.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use jiff::Timestamp;
use machineguard_cloud::Removal;
use machineguard_model::resource::{Ownership, Resource, ResourceKind};

use super::find::elapsed;
use super::{
    ClaimSource, Claims, Collateral, Error, Leak, Origins, SearchScope, Survey, UNPROVEN,
    UnlistedKind, find,
};

#[derive(Clone, Copy, Debug)]
pub struct Guards {
    pub delete: bool,
    pub min_age: Duration,
    pub sightings: u32,
    pub max_deletions: usize,
}

/// Why a leak was not deleted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeepReason {
    #[error("{UNPROVEN}")]
    Unproven,
    #[error("deletion is not enabled")]
    ReportOnly,
    #[error("no Machine carries the cluster's id, so the cluster's lists are not to be trusted")]
    NoMachines,
    #[error("not every kind of resource could be listed")]
    PartialSurvey,
    #[error("{0} is protected from deletion")]
    Protected(String),
    #[error("{0} is attached to it and in use")]
    Carries(String),
    #[error(transparent)]
    Collateral(Collateral),
    #[error("Node {0} has no providerID, and could be running on it")]
    UnexplainedNode(String),
    #[error("it waits for what it is attached to")]
    Attached,
    #[error("it is not known to be old enough")]
    Young,
    #[error("too few successive sweeps have seen it")]
    Unconfirmed,
    #[error("this sweep has deleted as much as it may")]
    Cap,
    #[error("it had changed at the last look")]
    Changed,
    #[error("the cloud says that it is in use: {0}")]
    InUse(String),
    #[error("an error stopped the sweep")]
    Stopped,
}

#[derive(Debug)]
pub struct Sighted {
    pub leak: Leak,
    /// `None` when it was deleted.
    pub hold: Option<KeepReason>,
}

#[derive(Debug)]
pub struct Sweep {
    /// Without those known to be too young.
    pub leaks: Vec<Sighted>,
    /// While there is one, nothing is deleted.
    pub unlisted: Vec<UnlistedKind>,
    /// What stopped the deletions, after the listings had succeeded.
    pub error: Option<Error>,
}

#[derive(Clone, Copy, Debug)]
struct Sighting {
    first: Timestamp,
    count: u32,
}

pub struct Sweeper {
    guards: Guards,
    sightings: BTreeMap<String, Sighting>,
    origins: Origins,
}

impl Sweeper {
    pub fn new(guards: Guards) -> Self {
        Self { guards, sightings: BTreeMap::new(), origins: Origins::default() }
    }

    /// For a sweep that failed before it began.
    pub fn forget(&mut self) {
        self.sightings.clear();
    }

    pub async fn sweep(
        &mut self,
        scope: &SearchScope,
        claim_source: &dyn ClaimSource,
        now: Timestamp,
    ) -> Result<Sweep, Error> {
        // Put back only at the end, so that an error, a panic or a cancellation forgets them.
        let earlier = mem::take(&mut self.sightings);
        let survey = scope.survey().await?;
        let claims = claim_source.claims().await?;
        // A partial survey would make it forget what is merely out of sight.
        let mut origins = self.origins.clone();
        origins.update(&survey, &claims);
        if survey.unlisted().is_empty() {
            self.origins = origins.clone();
        }
        let scene = Scene::new(&survey, &claims, &origins, scope, self.guards, now);

        let mut sightings = BTreeMap::new();
        let mut sweep =
            Sweep { leaks: Vec::new(), unlisted: survey.unlisted().to_vec(), error: None };
        let mut deleted = 0;
        for leak in &scene.leaks {
            let before = earlier.get(&leak.resource.id).copied();
            let before = before.unwrap_or(Sighting { first: now, count: 0 });
            let seen = Sighting { count: before.count.saturating_add(1), ..before };
            sightings.insert(leak.resource.id.clone(), seen);
            if leak.is_young(self.guards.min_age, now) {
                continue;
            }
            let hold = match scene.hold(leak, seen) {
                Some(hold) => Some(hold),
                None if sweep.error.is_some() => Some(KeepReason::Stopped),
                None if deleted >= self.guards.max_deletions => Some(KeepReason::Cap),
                None => self.delete(leak, seen, scope, claim_source, now).await.unwrap_or_else(
                    |error| {
                        sweep.error = Some(error);
                        Some(KeepReason::Stopped)
                    },
                ),
            };
            if matches!(hold, None | Some(KeepReason::Changed)) {
                sightings.remove(&leak.resource.id);
            }
            deleted += usize::from(hold.is_none());
            sweep.leaks.push(Sighted { leak: leak.clone(), hold });
        }
        // Without Machines everything looks abandoned, and such a sighting proves nothing.
        if sweep.error.is_none() && sweep.unlisted.is_empty() && scene.has_machines {
            self.sightings = sightings;
        }
        Ok(sweep)
    }

    /// Takes the whole decision again on new listings: what accounts for a resource may be its
    /// neighbour, as when a Machine's other instance has just gone.
    async fn delete(
        &self,
        leak: &Leak,
        seen: Sighting,
        scope: &SearchScope,
        claim_source: &dyn ClaimSource,
        now: Timestamp,
    ) -> Result<Option<KeepReason>, Error> {
        let Resource { kind, id, .. } = &leak.resource;
        let mut survey = scope.survey().await?;
        let Some(site) = scope.site_of(&leak.resource, &survey) else {
            return Ok(Some(KeepReason::Changed));
        };
        let owned_resources = site.owned_resources()?;
        match owned_resources
            .get(&scope.owner, *kind, id)
            .await
            .map_err(|reason| site.failed(reason))?
        {
            Some(current) => survey.replace(current),
            None => return Ok(Some(KeepReason::Changed)),
        }
        let claims = claim_source.claims().await?;
        let scene = Scene::new(&survey, &claims, &self.origins, scope, self.guards, now);
        if let Some(hold) =
            scene.leak(id).map_or(Some(KeepReason::Changed), |leak| scene.hold(leak, seen))
        {
            return Ok(Some(hold));
        }
        match owned_resources.remove(*kind, id).await {
            Ok(Removal::Accepted) => Ok(None),
            Ok(Removal::InUse(words)) => Ok(Some(KeepReason::InUse(words))),
            Err(reason) => Err(Error::Removal { resource: leak.resource.to_string(), reason }),
        }
    }
}

/// The cloud and the cluster at one moment. Pure.
struct Scene<'a> {
    survey: &'a Survey,
    claims: &'a Claims,
    origins: &'a Origins,
    leaks: Vec<Leak>,
    has_machines: bool,
    guards: Guards,
    now: Timestamp,
}

impl<'a> Scene<'a> {
    fn new(
        survey: &'a Survey,
        claims: &'a Claims,
        origins: &'a Origins,
        scope: &SearchScope,
        guards: Guards,
        now: Timestamp,
    ) -> Self {
        // By label, so that a mistaken --infra-id cannot turn a neighbouring cluster into orphans.
        let has_machines = claims.machines_of(&scope.owner.infra_id) > 0;
        Self { survey, claims, origins, leaks: find(survey, claims), has_machines, guards, now }
    }

    fn leak(&self, id: &str) -> Option<&Leak> {
        self.leaks.iter().find(|leak| leak.resource.id == id)
    }

    fn hold(&self, leak: &Leak, seen: Sighting) -> Option<KeepReason> {
        if self.origins.of(&leak.resource).is_none() {
            return Some(KeepReason::Unproven);
        }
        if !self.guards.delete {
            return Some(KeepReason::ReportOnly);
        }
        if !self.has_machines {
            return Some(KeepReason::NoMachines);
        }
        // What was not listed may be protected, or somebody's data.
        if !self.survey.unlisted().is_empty() {
            return Some(KeepReason::PartialSurvey);
        }
        let age = leak.age(self.now).unwrap_or_else(|| elapsed(seen.first, self.now));
        self.entanglement(&leak.resource)
            .or_else(|| (age < self.guards.min_age).then_some(KeepReason::Young))
            .or_else(|| (seen.count < self.guards.sightings).then_some(KeepReason::Unconfirmed))
    }

    fn entanglement(&self, resource: &Resource) -> Option<KeepReason> {
        let Self { survey, claims, .. } = *self;
        let mut family = survey.lineage(resource).chain(survey.attachments(resource));
        if let Some(protected) = family.find(|member| member.protected) {
            return Some(KeepReason::Protected(protected.to_string()));
        }
        let in_use = |part: &&Resource| {
            claims.is_data(part)
                || matches!(part.ownership, Ownership::Foreign(_))
                || claims.tracker(part, survey).is_some()
        };
        if let Some(part) = survey.attachments(resource).find(in_use) {
            return Some(KeepReason::Carries(part.to_string()));
        }
        let attached = match resource.kind {
            ResourceKind::Instance => {
                let collateral =
                    Collateral::of(resource, survey, claims).map(KeepReason::Collateral);
                let node = claims.unexplained_node(survey);
                return collateral
                    .or_else(|| node.map(|node| KeepReason::UnexplainedNode(node.into())));
            }
            // A trunk always has a parent port, and has to go before it.
            ResourceKind::Trunk => survey.lineage(resource).count() > 2,
            _ => resource.attached_to.is_some(),
        };
        attached.then_some(KeepReason::Attached)
    }
}
