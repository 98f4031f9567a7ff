//! A cloud and a cluster in memory, for tests.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use machineguard_cloud::{Cloud, Listing, OwnedResources, Removal};
use machineguard_model::facts::{Answer, Cause, Query, Unknown};
use machineguard_model::names;
use machineguard_model::resource::{LaunchedInstance, Owner, Ownership, Resource, ResourceKind};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::claim_source::AccountUsage;
use super::{ClaimSource, Claims, CloudAccount, Error, SearchScope};

pub fn owner() -> Owner {
    Owner::new("demo", &[])
}

/// Owned, unattached, named after its id, and made at the epoch.
pub fn owned(kind: ResourceKind, id: &str) -> Resource {
    Resource {
        created_at: Some(Timestamp::UNIX_EPOCH),
        ownership: Ownership::Owned("tag".to_owned()),
        ..Resource::new(kind, id.to_owned(), id.to_owned())
    }
}

pub fn attached(kind: ResourceKind, id: &str, parent: &str) -> Resource {
    Resource { attached_to: Some(parent.to_owned()), ..owned(kind, id) }
}

pub fn machine(name: &str, provider_id: &str) -> Value {
    json!({
        "metadata": {"namespace": "ns", "name": name, "labels": {names::CLUSTER_LABEL: "demo"}},
        "spec": {"providerID": provider_id},
    })
}

type Event = Box<dyn FnOnce(&mut State) + Send>;

#[derive(Default)]
pub struct State {
    pub resources: Vec<Resource>,
    /// Kinds that the credentials may not list.
    pub unlisted: Vec<ResourceKind>,
    pub claims: Claims,
    /// Every request, such as `list` or `remove i-1`.
    pub calls: Vec<String>,
    /// Requests that fail, each entry once.
    pub faults: Vec<(&'static str, Cause)>,
    /// Changes to the world, each made just before its request, in this order.
    pub before: VecDeque<(&'static str, Event)>,
    pub removed: Vec<String>,
}

#[derive(Default)]
pub struct World(Mutex<State>);

impl World {
    pub fn new(resources: Vec<Resource>, claims: Claims) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { resources, claims, ..State::default() })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    pub fn before(&self, call: &'static str, event: impl FnOnce(&mut State) + Send + 'static) {
        self.state().before.push_back((call, Box::new(event)));
    }

    pub fn scope(self: &Arc<Self>) -> SearchScope {
        let accounts = vec![(CloudAccount(self.clone()), AccountUsage::default())];
        SearchScope { owner: owner(), accounts }
    }

    fn call(&self, call: String) -> Result<MutexGuard<'_, State>, Unknown> {
        let mut state = self.state();
        if let Some((_, event)) = state.before.pop_front_if(|(at, _)| *at == call) {
            event(&mut state);
        }
        let fault = state.faults.iter().position(|(at, _)| *at == call);
        state.calls.push(call);
        match fault {
            Some(index) => Err(Unknown::new(state.faults.remove(index).1, "refused")),
            None => Ok(state),
        }
    }
}

#[async_trait]
impl ClaimSource for World {
    async fn claims(&self) -> Result<Claims, Error> {
        let failed = |error: Unknown| Error::Cluster { what: "nodes", reason: error.to_string() };
        Ok(self.call("claims".to_owned()).map_err(failed)?.claims.clone())
    }
}

#[async_trait]
impl Cloud for World {
    async fn answer(&self, _: &Query) -> Result<Answer, Unknown> {
        Err(Unknown::new(Cause::NotCovered, "only resources"))
    }

    fn place(&self) -> String {
        "region test".to_owned()
    }

    fn owned_resources(&self) -> Option<&dyn OwnedResources> {
        Some(self)
    }
}

#[async_trait]
impl OwnedResources for World {
    async fn list(&self, _: &Owner) -> Result<Listing, Unknown> {
        let state = self.call("list".to_owned())?;
        let listed = state.resources.iter().filter(|found| !state.unlisted.contains(&found.kind));
        let refused = |kind: &ResourceKind| (*kind, Unknown::new(Cause::NotPermitted, "refused"));
        Ok(Listing {
            resources: listed.cloned().collect(),
            unlisted: state.unlisted.iter().map(refused).collect(),
        })
    }

    async fn instances(&self) -> Result<Vec<LaunchedInstance>, Unknown> {
        Err(Unknown::new(Cause::NotCovered, "only one cluster's resources"))
    }

    async fn cluster_ids(&self) -> Result<BTreeSet<String>, Unknown> {
        Ok([owner().infra_id].into())
    }

    async fn get(&self, _: &Owner, _: ResourceKind, id: &str) -> Result<Option<Resource>, Unknown> {
        Ok(self.call(format!("get {id}"))?.resources.iter().find(|found| found.id == id).cloned())
    }

    async fn remove(&self, kind: ResourceKind, id: &str) -> Result<Removal, Unknown> {
        let mut state = self.call(format!("remove {id}"))?;
        let hangs_on = |other: &Resource| other.attached_to.as_deref() == Some(id);
        let holds = |other: &Resource| {
            (other.id != id && other.groups.iter().any(|group| group == id))
                || (kind == ResourceKind::Interface && hangs_on(other))
        };
        if state.resources.iter().any(holds) {
            return Ok(Removal::InUse("DependencyViolation".to_owned()));
        }
        let target = state.resources.iter().filter(|found| found.id == id);
        let along: Vec<String> = target.flat_map(|found| found.deletes_with_it.clone()).collect();
        state.resources.retain(|found| found.id != id && !along.contains(&found.id));
        for part in state.resources.iter_mut().filter(|other| hangs_on(other)) {
            part.attached_to = None;
        }
        state.removed.push(id.to_owned());
        Ok(Removal::Accepted)
    }

    async fn revoke_references(&self, group: &str, others: &[String]) -> Result<(), Unknown> {
        let mut state = self.call(format!("revoke {group}"))?;
        for found in state.resources.iter_mut().filter(|found| found.id == group) {
            found.groups.retain(|id| !others.contains(id));
        }
        Ok(())
    }
}
