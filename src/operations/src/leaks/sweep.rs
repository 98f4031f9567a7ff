//! Looking for leaks again and again, and deleting those that pass every guard.

use std::collections::BTreeMap;
use std::mem;

use jiff::Timestamp;
use machineguard_cloud::Removal;
use machineguard_model::resource::Resource;

use super::guards::{Guards, KeepReason, Observation, Sighting};
use super::{ClaimSource, CloudResources, Error, Leak, Origins, SearchScope, UnlistedKind, find};

#[derive(Debug)]
pub struct LeakOutcome {
    pub leak: Leak,
    /// `None` when it was deleted.
    pub keep_reason: Option<KeepReason>,
}

#[derive(Debug)]
pub struct Sweep {
    /// Without those known to be too young.
    pub leaks: Vec<LeakOutcome>,
    /// While there is one, nothing is deleted.
    pub unlisted: Vec<UnlistedKind>,
    /// What stopped the deletions, after the listings had succeeded.
    pub error: Option<Error>,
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
        cluster: &dyn ClaimSource,
        now: Timestamp,
    ) -> Result<Sweep, Error> {
        // Put back only at the end, so that an error, a panic or a cancellation forgets them.
        let earlier = mem::take(&mut self.sightings);
        let mut observed = self.observe(scope.list().await?, scope, cluster, now).await?;
        observed.origins.update(&observed.cloud, &observed.claims);
        let unlisted = observed.cloud.unlisted.clone();
        // A partial listing would make it forget what is merely out of sight.
        if unlisted.is_empty() {
            self.origins = observed.origins.clone();
        }

        let mut sweep = Sweep { leaks: Vec::new(), unlisted, error: None };
        let (mut sightings, mut deleted) = (BTreeMap::new(), 0);
        for leak in find(&observed.cloud, &observed.claims) {
            let before = earlier.get(&leak.resource.id).copied();
            let before = before.unwrap_or(Sighting { first: now, count: 0 });
            let seen = Sighting { count: before.count.saturating_add(1), ..before };
            sightings.insert(leak.resource.id.clone(), seen);
            if leak.is_young(self.guards.min_age, now) {
                continue;
            }
            let kept = match observed.keep_reason(&leak, seen, self.guards) {
                Some(reason) => Some(reason),
                None if sweep.error.is_some() => Some(KeepReason::Stopped),
                None if deleted >= self.guards.max_deletions => Some(KeepReason::DeletionLimit),
                None => self.delete(&leak, seen, scope, cluster, now).await.unwrap_or_else(|why| {
                    sweep.error = Some(why);
                    Some(KeepReason::Stopped)
                }),
            };
            if matches!(kept, None | Some(KeepReason::Changed)) {
                sightings.remove(&leak.resource.id);
            }
            deleted += usize::from(kept.is_none());
            sweep.leaks.push(LeakOutcome { leak, keep_reason: kept });
        }
        // Without Machines everything looks abandoned, and such a sighting proves nothing.
        if sweep.error.is_none() && sweep.unlisted.is_empty() && observed.has_machines {
            self.sightings = sightings;
        }
        Ok(sweep)
    }

    /// Reads the cluster second, so that whatever launched something in `cloud` is in its lists.
    async fn observe(
        &self,
        cloud: CloudResources,
        scope: &SearchScope,
        cluster: &dyn ClaimSource,
        now: Timestamp,
    ) -> Result<Observation, Error> {
        let claims = cluster.claims().await?;
        // By label, so that a mistaken --infra-id cannot turn a neighbouring cluster into orphans.
        let has_machines = claims.machines_of(&scope.owner.infra_id) > 0;
        Ok(Observation { cloud, claims, origins: self.origins.clone(), has_machines, now })
    }

    /// Takes the whole decision again on new listings: what accounts for a resource may be its
    /// neighbour, as when a Machine's other instance has just gone.
    async fn delete(
        &self,
        leak: &Leak,
        seen: Sighting,
        scope: &SearchScope,
        cluster: &dyn ClaimSource,
        now: Timestamp,
    ) -> Result<Option<KeepReason>, Error> {
        let Resource { kind, id, .. } = &leak.resource;
        let changed = Ok(Some(KeepReason::Changed));
        let mut cloud = scope.list().await?;
        let Some(account) = scope.account_of(&leak.resource, &cloud) else { return changed };
        let Some(current) = account.get(&scope.owner, *kind, id).await? else { return changed };
        cloud.resources.insert(current.id.clone(), current);
        let observed = self.observe(cloud, scope, cluster, now).await?;
        let leaks = find(&observed.cloud, &observed.claims);
        let Some(current) = leaks.iter().find(|it| it.resource.id == *id) else { return changed };
        if let Some(reason) = observed.keep_reason(current, seen, self.guards) {
            return Ok(Some(reason));
        }
        match account.owned_resources()?.remove(*kind, id).await {
            Ok(Removal::Accepted) => Ok(None),
            Ok(Removal::InUse(words)) => Ok(Some(KeepReason::InUse(words))),
            Err(reason) => Err(Error::Removal { resource: leak.resource.to_string(), reason }),
        }
    }
}
