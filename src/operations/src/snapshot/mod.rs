//! Recording a cloud as an inventory. It lists what there is, and not merely what is in use, so
//! that the file answers for specs that are yet to be written.

mod aws;
mod loss;
mod openstack;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use machineguard_cloud::inventory::{Audience, Inventory, VERSION};
use machineguard_engine::Engine;
use machineguard_model::facts::{Question, Unknown};
use machineguard_model::{Access, Account, Launch, Object, ObjectName, Platform};

use crate::account_facts::{AccountFacts, locate};
use crate::instances::{Instances, Status};
use crate::originals::{mirrored, node_pool_of};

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
    /// Why some objects' accounts may not be used, each reason with one such object.
    pub closed: BTreeMap<Unknown, ObjectName>,
}

/// Sections of one account that are not whole, for one reason.
pub struct IncompleteSections {
    account: Arc<Account>,
    /// Names no credentials if they are the user's own.
    pub audience: Audience,
    pub sections: Vec<&'static str>,
    pub extent: Extent,
    pub reason: Unknown,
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
#[error(
    "nothing says which cloud to record: pass --platform aws or --platform openstack, or name a --tenant-namespace that has machines"
)]
pub struct NoPlatform;

pub async fn take(engine: &Engine, scope: &Scope<'_>) -> Result<Snapshot, NoPlatform> {
    let now = Timestamp::now();
    let taken_at = Some(now - SignedDuration::from_nanos(now.subsec_nanosecond().into()));
    let infra_id = engine.view().info().infra_id.clone();
    let mut inventory =
        Inventory { version: VERSION, infra_id, taken_at, openstack: vec![], aws: vec![] };
    let mut incomplete = Vec::new();
    let (accounts, closed) = accounts(engine, scope)?;
    let has_tenants = accounts.values().flatten().any(|(it, _)| it.access != Access::Direct);
    for mut ways_in in accounts.into_values() {
        let launches = Vec::from_iter(ways_in.values_mut().flat_map(std::mem::take));
        let mut failures = Vec::new();
        for account in ways_in.keys() {
            failures.clear();
            let mut recorder = Recorder {
                engine,
                facts: AccountFacts::new(engine, account),
                account,
                audience: audience(account, scope),
                launches: &launches,
                has_tenants,
                listed_any: false,
                incomplete: &mut failures,
            };
            match account.platform {
                Platform::Aws => {
                    inventory.aws.extend(aws::region(&mut recorder, scope.ami_owners).await);
                }
                Platform::OpenStack => {
                    inventory.openstack.extend(openstack::project(&mut recorder).await);
                }
            }
            if recorder.listed_any {
                break;
            }
        }
        incomplete.append(&mut failures);
    }
    inventory.sort();
    Ok(Snapshot { inventory, incomplete, closed })
}

/// What launches with each of the credentials that lead to one account.
type WaysIn<'a> = BTreeMap<Arc<Account>, Vec<(&'a Object, &'a Launch)>>;

/// Each reason for which an account could not be asked, with the first object that has it.
type Closed = BTreeMap<Unknown, ObjectName>;

/// Those that the specs name or, if there are none, the one that an installation starts with.
/// Then what becomes [`Snapshot::closed`].
fn accounts<'a>(
    engine: &Engine,
    scope: &Scope<'a>,
) -> Result<(BTreeMap<Audience, WaysIn<'a>>, Closed), NoPlatform> {
    let (mut named, mut closed) = (BTreeMap::<_, WaysIn<'_>>::new(), BTreeMap::new());
    // A template's accounts are those of its users.
    for object in scope.objects.into_iter().flatten().filter(|it| !it.kind.is_template()) {
        for launch in &object.launches {
            if let Access::Closed(why) = &launch.account.access {
                // A copy's original has the account.
                if node_pool_of(object).or_else(|| mirrored(object)).is_none() {
                    closed.entry(why.clone()).or_insert_with(|| ObjectName::of(object));
                }
                continue;
            }
            let ways_in = named.entry(Audience::of(&launch.account)).or_default();
            ways_in.entry(Arc::clone(&launch.account)).or_default().push((object, launch));
        }
    }
    if named.is_empty() {
        match Account::of_installation(&engine.view().info(), scope.namespace) {
            Some(it) => named.extend([(Audience::of(&it), [(it.into(), Vec::new())].into())]),
            None if closed.is_empty() => return Err(NoPlatform),
            None => {}
        }
    }
    Ok((named, closed))
}

/// Without a cluster, the user's own credentials stand in for any that a spec names.
fn audience(account: &Account, scope: &Scope<'_>) -> Audience {
    match scope.objects {
        Some(_) => Audience::of(account),
        None => Audience { scope: None, secret: None, ..Audience::of(account) },
    }
}

/// Lists the sections of one account, and notes those that it could not.
struct Recorder<'a> {
    engine: &'a Engine,
    facts: AccountFacts,
    account: &'a Arc<Account>,
    audience: Audience,
    /// What the cluster launches in this account.
    launches: &'a [(&'a Object, &'a Launch)],
    /// Whether the cluster has any account of Cluster API or HyperShift.
    has_tenants: bool,
    listed_any: bool,
    incomplete: &'a mut Vec<IncompleteSections>,
}

impl Recorder<'_> {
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
        let machines = self.launches.iter().filter_map(|&(it, _)| Some((it.instance_id()?, it)));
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

    /// Tenants' identities often lead to one account, whose quotas they then share.
    async fn location(&mut self) -> Option<String> {
        if !self.has_tenants {
            return None;
        }
        let location = locate(self.engine, self.account).await;
        location.map_err(|reason| self.note("location", Extent::Omitted, reason)).ok()
    }

    fn give_up(&mut self, reason: Unknown) {
        self.note(EVERYTHING, Extent::Omitted, reason);
    }

    fn note(&mut self, section: &'static str, extent: Extent, reason: Unknown) {
        let (account, audience) = (Arc::clone(self.account), self.audience.clone());
        let new = IncompleteSections { account, audience, sections: vec![section], extent, reason };
        let same =
            |other: &&mut IncompleteSections| other.extent == extent && other.reason == new.reason;
        match self.incomplete.iter_mut().find(same) {
            Some(sections) if sections.sections.contains(&section) => {}
            Some(sections) => sections.sections.push(section),
            None => self.incomplete.push(new),
        }
    }
}
