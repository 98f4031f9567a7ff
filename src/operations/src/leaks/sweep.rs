//! Sweeping again and again, and the guards between a leak and its deletion.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use jiff::Timestamp;
use machineguard_cloud::Removal;
use machineguard_model::resource::{Ownership, Resource, ResourceKind};

use super::find::elapsed;
use super::{
    Books, Collateral, Error, Gap, Grounds, Leak, Ledger, Origins, Survey, UNPROVEN, find,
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
pub enum Hold {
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
    pub hold: Option<Hold>,
}

#[derive(Debug)]
pub struct Sweep {
    /// Without those known to be too young.
    pub leaks: Vec<Sighted>,
    /// While there is one, nothing is deleted.
    pub gaps: Vec<Gap>,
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
        grounds: &Grounds,
        books: &dyn Books,
        now: Timestamp,
    ) -> Result<Sweep, Error> {
        // Put back only at the end, so that an error, a panic or a cancellation forgets them.
        let earlier = mem::take(&mut self.sightings);
        let survey = grounds.survey().await?;
        let ledger = books.ledger().await?;
        // A partial survey would make it forget what is merely out of sight.
        let mut origins = self.origins.clone();
        origins.update(&survey, &ledger);
        if survey.gaps().is_empty() {
            self.origins = origins.clone();
        }
        let scene = Scene::new(&survey, &ledger, &origins, grounds, self.guards, now);

        let mut sightings = BTreeMap::new();
        let mut sweep = Sweep { leaks: Vec::new(), gaps: survey.gaps().to_vec(), error: None };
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
                None if sweep.error.is_some() => Some(Hold::Stopped),
                None if deleted >= self.guards.max_deletions => Some(Hold::Cap),
                None => {
                    self.delete(leak, seen, grounds, books, now).await.unwrap_or_else(|error| {
                        sweep.error = Some(error);
                        Some(Hold::Stopped)
                    })
                }
            };
            if matches!(hold, None | Some(Hold::Changed)) {
                sightings.remove(&leak.resource.id);
            }
            deleted += usize::from(hold.is_none());
            sweep.leaks.push(Sighted { leak: leak.clone(), hold });
        }
        // Without Machines everything looks abandoned, and such a sighting proves nothing.
        if sweep.error.is_none() && sweep.gaps.is_empty() && scene.has_machines {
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
        grounds: &Grounds,
        books: &dyn Books,
        now: Timestamp,
    ) -> Result<Option<Hold>, Error> {
        let Resource { kind, id, .. } = &leak.resource;
        let mut survey = grounds.survey().await?;
        let Some(site) = grounds.site_of(&leak.resource, &survey) else {
            return Ok(Some(Hold::Changed));
        };
        let estate = site.estate()?;
        match estate.look(&grounds.owner, *kind, id).await.map_err(|reason| site.failed(reason))? {
            Some(current) => survey.replace(current),
            None => return Ok(Some(Hold::Changed)),
        }
        let ledger = books.ledger().await?;
        let scene = Scene::new(&survey, &ledger, &self.origins, grounds, self.guards, now);
        if let Some(hold) =
            scene.leak(id).map_or(Some(Hold::Changed), |leak| scene.hold(leak, seen))
        {
            return Ok(Some(hold));
        }
        match estate.remove(*kind, id).await {
            Ok(Removal::Accepted) => Ok(None),
            Ok(Removal::InUse(words)) => Ok(Some(Hold::InUse(words))),
            Err(reason) => Err(Error::Removal { resource: leak.resource.to_string(), reason }),
        }
    }
}

/// The cloud and the cluster at one moment. Pure.
struct Scene<'a> {
    survey: &'a Survey,
    ledger: &'a Ledger,
    origins: &'a Origins,
    leaks: Vec<Leak>,
    has_machines: bool,
    guards: Guards,
    now: Timestamp,
}

impl<'a> Scene<'a> {
    fn new(
        survey: &'a Survey,
        ledger: &'a Ledger,
        origins: &'a Origins,
        grounds: &Grounds,
        guards: Guards,
        now: Timestamp,
    ) -> Self {
        // By label, so that a mistaken --infra-id cannot turn a neighbouring cluster into orphans.
        let has_machines = ledger.machines_of(&grounds.owner.infra_id) > 0;
        Self { survey, ledger, origins, leaks: find(survey, ledger), has_machines, guards, now }
    }

    fn leak(&self, id: &str) -> Option<&Leak> {
        self.leaks.iter().find(|leak| leak.resource.id == id)
    }

    fn hold(&self, leak: &Leak, seen: Sighting) -> Option<Hold> {
        if self.origins.of(&leak.resource).is_none() {
            return Some(Hold::Unproven);
        }
        if !self.guards.delete {
            return Some(Hold::ReportOnly);
        }
        if !self.has_machines {
            return Some(Hold::NoMachines);
        }
        // What was not listed may be protected, or somebody's data.
        if !self.survey.gaps().is_empty() {
            return Some(Hold::PartialSurvey);
        }
        let age = leak.age(self.now).unwrap_or_else(|| elapsed(seen.first, self.now));
        self.entanglement(&leak.resource)
            .or_else(|| (age < self.guards.min_age).then_some(Hold::Young))
            .or_else(|| (seen.count < self.guards.sightings).then_some(Hold::Unconfirmed))
    }

    fn entanglement(&self, resource: &Resource) -> Option<Hold> {
        let Self { survey, ledger, .. } = *self;
        let mut family = survey.lineage(resource).chain(survey.attachments(resource));
        if let Some(protected) = family.find(|member| member.protected) {
            return Some(Hold::Protected(protected.to_string()));
        }
        let in_use = |part: &&Resource| {
            ledger.is_data(part)
                || matches!(part.ownership, Ownership::Foreign(_))
                || ledger.tracker(part, survey).is_some()
        };
        if let Some(part) = survey.attachments(resource).find(in_use) {
            return Some(Hold::Carries(part.to_string()));
        }
        let attached = match resource.kind {
            ResourceKind::Instance => {
                let collateral = Collateral::of(resource, survey, ledger).map(Hold::Collateral);
                let node = ledger.unexplained_node(survey);
                return collateral.or_else(|| node.map(|node| Hold::UnexplainedNode(node.into())));
            }
            // A trunk always has a parent port, and has to go before it.
            ResourceKind::Trunk => survey.lineage(resource).count() > 2,
            _ => resource.attached_to.is_some(),
        };
        attached.then_some(Hold::Attached)
    }
}
