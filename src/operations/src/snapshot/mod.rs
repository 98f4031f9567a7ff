//! Recording a cloud as an inventory. It lists what there is, and not merely what is in use, so
//! that the file answers for specs that are yet to be written.

mod aws;
mod loss;
mod openstack;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use machineguard_cloud::inventory::{Inventory, VERSION};
use machineguard_engine::Engine;
use machineguard_model::facts::{Question, Unknown};
use machineguard_model::text::quoted;
use machineguard_model::{Account, Launch, Object, Platform, SecretRef};

use crate::account_facts::AccountFacts;
use crate::instances::{Instances, Status};

/// Stands for the sections of an account that could not be entered at all.
const EVERYTHING: &str = "everything";

/// What to record.
pub struct Scope<'a> {
    /// The cluster's Machines and sets. `None` without a cluster.
    pub objects: Option<&'a [Object]>,
    /// For the Secret that a cluster has before any spec names it.
    pub namespace: &'a str,
    /// Whose AMIs to add where there are too many to list all.
    pub ami_owners: &'a [String],
}

pub struct Snapshot {
    pub inventory: Inventory,
    pub incomplete: Vec<IncompleteSections>,
}

/// Sections of one account that are not whole, for one reason.
pub struct IncompleteSections {
    platform: Platform,
    scope: String,
    /// `None` for the user's own credentials.
    secret: Option<SecretRef>,
    pub sections: Vec<&'static str>,
    pub extent: Extent,
    pub reason: Unknown,
}

impl IncompleteSections {
    pub fn account(&self) -> String {
        let Self { platform, scope, .. } = self;
        match &self.secret {
            Some(secret) => format!("{platform} {} with Secret {secret}", quoted(scope)),
            None => platform.to_string(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Marked as such in the file.
    Partial,
    /// Left out, as is normal with the stock AWS credentials or an endpoint that lacks the call.
    NotPermitted,
    /// Left out because of a failure.
    Omitted,
}

#[derive(Debug, thiserror::Error)]
#[error("nothing says which cloud to record: pass --platform aws or --platform openstack")]
pub struct NoPlatform;

pub async fn take(engine: &Engine, scope: &Scope<'_>) -> Result<Snapshot, NoPlatform> {
    let now = Timestamp::now();
    let taken_at = Some(now - SignedDuration::from_nanos(now.subsec_nanosecond().into()));
    let infra_id = engine.view().info().infra_id.clone();
    let mut inventory =
        Inventory { version: VERSION, infra_id, taken_at, openstack: vec![], aws: vec![] };
    let mut incomplete = Vec::new();
    for account in accounts(engine, scope)? {
        let mut recorder = Recorder {
            engine,
            facts: AccountFacts::new(engine, &account),
            account: &account,
            objects: scope.objects,
            listed_any: false,
            incomplete: &mut incomplete,
        };
        match account.platform {
            Platform::Aws => {
                inventory.aws.extend(aws::region(&mut recorder, scope.ami_owners).await);
            }
            Platform::OpenStack => {
                inventory.openstack.extend(openstack::project(&mut recorder).await);
            }
        }
    }
    inventory.sort();
    Ok(Snapshot { inventory, incomplete })
}

/// Those that the specs name or, if there are none, the one that an installation starts with.
fn accounts(engine: &Engine, scope: &Scope<'_>) -> Result<BTreeSet<Arc<Account>>, NoPlatform> {
    let launches = scope.objects.into_iter().flatten().flat_map(|object| &object.launches);
    let named: BTreeSet<_> = launches.map(|launch| Arc::clone(&launch.account)).collect();
    if !named.is_empty() {
        return Ok(named);
    }
    let first = Account::of_installation(&engine.view().info(), scope.namespace);
    Ok([Arc::new(first.ok_or(NoPlatform)?)].into())
}

/// Lists the sections of one account, and notes those that it could not.
struct Recorder<'a> {
    engine: &'a Engine,
    facts: AccountFacts,
    account: &'a Account,
    objects: Option<&'a [Object]>,
    listed_any: bool,
    incomplete: &'a mut Vec<IncompleteSections>,
}

impl<'a> Recorder<'a> {
    async fn list<Q: Question<Answer: Clone>>(
        &mut self,
        section: &'static str,
        question: Q,
    ) -> Option<Q::Answer> {
        let listing = self.facts.get(question).await;
        self.keep(section, listing)
    }

    fn keep<T>(&mut self, section: &'static str, listing: Result<T, Unknown>) -> Option<T> {
        self.listed_any |= listing.is_ok();
        listing.map_err(|reason| self.note(section, Extent::Omitted, reason)).ok()
    }

    /// The records of the cluster's own instances, with those that are gone. No spec can refer to
    /// any other. `complete` adds the id and the status to what `by_id` found.
    async fn instances<Q: Question<Answer: Clone + Default>>(
        &mut self,
        section: &'static str,
        by_id: fn(String) -> Q,
        complete: fn(Q::Answer, String, Status) -> Q::Answer,
    ) -> Option<Vec<Q::Answer>> {
        let machines = self.launches().filter_map(|(it, _)| Some((it.instance_id()?, it)));
        let machines = BTreeMap::from_iter(machines);
        if machines.is_empty() {
            return None;
        }
        let instances = Instances::list(self.engine, machines.values().copied().collect()).await;
        let mut records = Vec::new();
        for (id, machine) in machines {
            let found = match self.facts.find(by_id(id.to_owned())).await {
                Ok(found) => found,
                Err(reason) => return self.keep(section, Err(reason)),
            };
            match instances.status(machine).await {
                Ok(status) => {
                    records.push(complete(found.unwrap_or_default(), id.to_owned(), status))
                }
                Err(reason) => {
                    self.note(section, Extent::Partial, reason);
                    records.extend(found);
                }
            }
        }
        self.keep(section, Ok(records))
    }

    /// What the questions find, without what is absent.
    async fn each<Q: Question<Answer: Clone>>(
        &mut self,
        questions: impl IntoIterator<Item = Q>,
    ) -> Result<Vec<Q::Answer>, Unknown> {
        let mut found = Vec::new();
        for question in questions {
            found.extend(self.facts.find(question).await?);
        }
        Ok(found)
    }

    /// What the cluster launches in this account.
    fn launches(&self) -> impl Iterator<Item = (&'a Object, &'a Launch)> + use<'a> {
        let account = self.account;
        let objects = self.objects.into_iter().flatten();
        let launches =
            objects.flat_map(|object| object.launches.iter().map(move |launch| (object, launch)));
        launches.filter(move |(_, launch)| *launch.account == *account)
    }

    /// `None` for the user's own credentials, which stand in for any Secret.
    fn secret(&self) -> Option<SecretRef> {
        self.objects.map(|_| self.account.secret.clone())
    }

    fn give_up(&mut self, reason: Unknown) {
        self.note(EVERYTHING, Extent::Omitted, reason);
    }

    fn note(&mut self, section: &'static str, extent: Extent, reason: Unknown) {
        let Account { platform, scope, .. } = self.account;
        let (platform, scope, secret) = (*platform, scope.clone(), self.secret());
        let new =
            IncompleteSections { platform, scope, secret, sections: vec![section], extent, reason };
        let same = |other: &&mut IncompleteSections| {
            other.account() == new.account() && other.extent == extent && other.reason == new.reason
        };
        match self.incomplete.iter_mut().find(same) {
            Some(sections) if sections.sections.contains(&section) => {}
            Some(sections) => sections.sections.push(section),
            None => self.incomplete.push(new),
        }
    }
}
