//! The state of Machines' instances, for `why`, `check` and the audit alike. Nothing is cached.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use machineguard_cloud::Statuses;
use machineguard_engine::{Engine, UncheckedField, Verdict};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::instance::Wanted;
pub use machineguard_model::instance::{State, Status};
use machineguard_model::text::quoted;
use machineguard_model::{Account, Finding, Kind, Object, Platform};
use machineguard_rules::stored;
pub use machineguard_rules::stored::{INSTANCE_BROKEN, INSTANCE_GONE, INSTANCE_STOPPED, Source};

use crate::age::is_recent;
use crate::diagnosis::confirm_absence;

/// How long a new instance may read as absent.
pub(crate) const LISTING_LAG: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub state: State,
    pub status: Status,
    /// [`Source::Machine`] only for an instance that is stopped, broken or gone. That an instance
    /// runs is never taken from the Machine.
    pub source: Source,
}

impl Instance {
    /// `None` if it runs or starts, or if the Machine is being deleted or is Cluster API's.
    pub fn finding(&self, machine: &Object) -> Option<Finding> {
        stored::finding(machine, &self.status, &self.source)
    }
}

/// The instances to list, without the weight of their Machines.
#[derive(Default)]
pub struct WantedInstances(BTreeMap<Arc<Account>, Vec<Wanted>>);

impl<'m> Extend<&'m Object> for WantedInstances {
    fn extend<I: IntoIterator<Item = &'m Object>>(&mut self, machines: I) {
        for (account, wanted) in machines.into_iter().filter_map(wanted) {
            self.0.entry(Arc::clone(account)).or_default().push(wanted);
        }
    }
}

impl<'m> FromIterator<&'m Object> for WantedInstances {
    fn from_iter<I: IntoIterator<Item = &'m Object>>(machines: I) -> Self {
        let mut all = Self::default();
        all.extend(machines);
        all
    }
}

/// Answers from one listing of the wanted instances, and asks by id for any other.
pub struct Instances<'a> {
    engine: &'a Engine,
    listed: HashMap<Arc<Account>, Statuses>,
}

impl<'a> Instances<'a> {
    /// For a few Machines.
    pub fn by_id(engine: &'a Engine) -> Self {
        Self { engine, listed: HashMap::new() }
    }

    /// A few calls for each account, and one or two more for each instance that is missing.
    pub async fn list(engine: &'a Engine, WantedInstances(by_account): WantedInstances) -> Self {
        let listings = by_account.into_iter().map(|(account, wanted)| async move {
            let statuses = statuses(engine, &account, &wanted).await;
            (account, statuses)
        });
        Self { engine, listed: join_all(listings).await.into_iter().collect() }
    }

    /// As the cloud gives it, whatever the Machine has noted.
    pub(crate) async fn status(&self, machine: &Object) -> Result<Status, Unknown> {
        self.ask(machine).await.map(|instance| instance.status)
    }

    /// `None` if the Machine records no instance.
    pub async fn of(&self, machine: &Object) -> Option<Result<Instance, Unknown>> {
        machine.instance_id()?;
        Some(match self.ask(machine).await {
            Err(why) if matches!(why.cause, Cause::Offline | Cause::NotCovered) => {
                as_noted(machine).ok_or(why)
            }
            answer => answer,
        })
    }

    /// The instance's finding, or why it could not be checked. Empty if there is nothing to check.
    pub async fn verdict(&self, machine: &Object) -> Verdict {
        let mut verdict = Verdict::default();
        if machine.is_deleting() || machine.is_paused() || machine.launches.is_empty() {
            return verdict;
        }
        match self.of(machine).await {
            Some(Ok(instance)) => verdict.findings.extend(instance.finding(machine)),
            Some(Err(unknown)) => verdict.unchecked.push(UncheckedField {
                rule: INSTANCE_GONE.id.into(),
                field: stored::id_field(machine).to_owned(),
                unknown,
            }),
            None => {}
        }
        verdict
    }

    async fn ask(&self, machine: &Object) -> Result<Instance, Unknown> {
        let elsewhere =
            || Unknown::new(Cause::NotCovered, "the providerSpec is not for AWS or OpenStack");
        let (account, wanted) = wanted(machine).ok_or_else(elsewhere)?;
        let listed = self.listed.get(account).and_then(|listed| listed.get(&wanted.id)).cloned();
        let status = match listed {
            Some(status) => Some(status),
            None => statuses(self.engine, account, &[wanted]).await.into_values().next(),
        };
        let unanswered = || Unknown::new(Cause::BadResponse, "the cloud gave no answer");
        let (status, cloud) = (status.ok_or_else(unanswered)??, self.engine.cloud(account)?);
        let state = status.state(account.platform).ok_or_else(|| {
            let detail =
                format!("the cloud gives the instance's state as {}", quoted(&status.word));
            Unknown::new(Cause::Unavailable, detail)
        })?;
        if let Some(compute) = cloud.compute().filter(|_| status.word.is_empty()) {
            confirm_absence(compute, machine).await?;
            // Both clouds remember a deletion for longer than the controller needs to notice it.
            let is_unexplained = status.reason.is_empty()
                && (machine.cluster_api().is_some()
                    || machine.machine_api().status.phase == "Running")
                && !is_noted_down(machine);
            if is_unexplained && !cloud.has_controllers_login() {
                let detail = format!(
                    "{} has no trace of a running Machine's instance, so the credentials may be \
                     for another account or project",
                    cloud.place()
                );
                return Err(Unknown::new(Cause::Credentials, detail));
            }
            if account.platform == Platform::Aws && has_just_launched(machine, self.engine.now()) {
                let detail = "the instance is new, and EC2 does not list it yet";
                return Err(Unknown::new(Cause::Inconclusive, detail));
            }
        }
        let mut place = cloud.place();
        if let Some(recorded) = cloud.recorded_at() {
            // The Machine may have noted what happened since.
            let is_outdated = !state.is_down() && recorded < self.engine.now();
            if let Some(noted) = as_noted(machine).filter(|_| is_outdated) {
                return Ok(noted);
            }
            place = format!("{place}, by the inventory of {recorded}");
        }
        Ok(Instance { state, status, source: Source::Cloud(place) })
    }
}

fn wanted(machine: &Object) -> Option<(&Arc<Account>, Wanted)> {
    let wanted = Wanted { id: machine.instance_id()?.to_owned(), name: machine.name().to_owned() };
    Some((&machine.launches.first()?.account, wanted))
}

async fn statuses(engine: &Engine, account: &Arc<Account>, wanted: &[Wanted]) -> Statuses {
    let statuses = async { engine.cloud(account)?.instance_statuses(wanted).await };
    statuses.await.unwrap_or_else(|unknown| {
        wanted.iter().map(|instance| (instance.id.clone(), Err(unknown.clone()))).collect()
    })
}

/// Whether the machine controller last saw the instance stopped, broken or gone.
pub fn is_noted_down(machine: &Object) -> bool {
    as_noted(machine).is_some()
}

fn as_noted(machine: &Object) -> Option<Instance> {
    let status = stored::noted_status(machine)?;
    let state = status.state(machine.platform()?)?;
    state.is_down().then_some(Instance { state, status, source: Source::Machine })
}

/// Recording a new instance changes the Machine's status.
fn has_just_launched(machine: &Object, now: Timestamp) -> bool {
    let is_new = |time: &str| time.parse().is_ok_and(|time| is_recent(time, LISTING_LAG, now));
    let has_changed = match machine.kind {
        Kind::AwsMachine => machine.conditions().iter().any(|it| {
            it.kind == "InstanceReady" && it.status != "True" && is_new(&it.last_transition_time)
        }),
        _ => {
            matches!(machine.text_at("/status/phase"), "Provisioning" | "Provisioned")
                && is_new(machine.text_at("/status/lastUpdated"))
        }
    };
    has_changed && !machine.is_deleting()
}
