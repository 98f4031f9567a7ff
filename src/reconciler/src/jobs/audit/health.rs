//! The alarms that no spec explains: an instance that is down, a full quota, refused credentials.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::ObjectReference;
use machineguard_cluster::Error;
use machineguard_cluster::events::Topic;
use machineguard_engine::{Verdict, WaitLimit};
use machineguard_model::{Account, Kind, Object, SecretRef};
use machineguard_operations::audit::alarms::{Alarm, Alarms, Subject};
use machineguard_operations::capacity::Shortages;
use machineguard_operations::instances::{Instances, Roster, is_noted_down};
use machineguard_operations::{Context, credentials, quota};
use parking_lot::Mutex;

use crate::failures::Failures;

/// A topic, and the reason and message of the Event that ends its alarm.
type Wording = (&'static str, &'static str, &'static str);

const INSTANCE: Wording = ("instance", "InstanceRunning", "The instance is running again.");
const QUOTA: Wording = ("quota", "QuotaAvailable", "The quota has room again.");
const CREDENTIALS: Wording =
    ("credentials", "CredentialsAccepted", "The cloud accepts the credentials again.");

#[derive(Default)]
pub struct Health {
    pub alarms: Arc<Mutex<Alarms>>,
}

/// The instances of all Machines. One that could not be listed here is asked for by id.
pub async fn list_instances(cx: &Context) -> Instances<'_> {
    let mut roster = Roster::default();
    for namespace in cx.namespaces.iter().filter(|_| cx.cluster.infrastructure_failure().is_none())
    {
        let mut machines = cx.list(Kind::Machine, namespace);
        while let Some(Ok(machine)) = machines.next().await {
            roster.extend(Some(&machine).filter(|it| !it.is_deleting() && !it.is_paused()));
        }
    }
    Instances::list(&cx.engine, roster).await
}

/// Those that bear on the object.
pub async fn verdicts(
    cx: &Context,
    object: &Object,
    wait_limit: WaitLimit,
    instances: Option<&Instances<'_>>,
    shortages: &Shortages,
) -> Vec<(Subject, Verdict)> {
    let mut verdicts = Vec::new();
    // No other cloud's quota is known, and a zero would say that it has room.
    if quota::needs_room(object) && !object.launches.is_empty() {
        let mut room = quota::room(&cx.engine, object, wait_limit).await;
        shortages.add_to(&mut room, object);
        verdicts.push((Subject::Quota, room));
    }
    if let Some(instances) = instances.filter(|_| object.instance_id().is_some()) {
        verdicts.push((Subject::Instance, instances.verdict(object).await));
    }
    verdicts
}

impl Health {
    /// Keeps a Machine that was never looked at from counting as healthy.
    pub fn leave_unchecked(&self, object: &Object) {
        let mut alarms = self.alarms.lock();
        if object.instance_id().is_some() && alarms.get(object, Subject::Instance).is_none() {
            alarms.set(object, Subject::Instance, Alarm::Unknown);
        }
    }

    /// Between passes, the steady writes of controllers to a healthy Machine are worth no call.
    pub fn is_suspect(&self, machine: &Object) -> bool {
        let alarms = self.alarms.lock();
        is_noted_down(machine)
            || alarms.get(machine, Subject::Instance).is_some_and(|it| it.event().is_some())
    }

    /// Whether the alarm is raised, though `verdict` could not confirm it.
    pub async fn report(
        &self,
        cx: &Context,
        object: &Object,
        subject: Subject,
        verdict: &Verdict,
    ) -> Result<bool, Error> {
        let wording = if subject == Subject::Quota { QUOTA } else { INSTANCE };
        let events = cx.events_of(object, wording.0);
        let last = self.alarms.lock().get(object, subject).cloned();
        let alarm = or_held(Alarm::of(verdict), last, &events).await?;
        self.alarms.lock().set(object, subject, alarm.clone());
        publish(&alarm, &events, wording).await?;
        Ok(alarm.event().is_some() && verdict.findings.is_empty())
    }

    /// Logs in to each account. If they are `all` that there are, any other Secret is forgotten.
    pub async fn log_in(
        &self,
        cx: &Context,
        accounts: BTreeSet<Arc<Account>>,
        all: bool,
    ) -> anyhow::Result<()> {
        let logins = accounts.iter().map(|it| credentials::log_in_afresh(&cx.engine, it));
        let mut by_secret = BTreeMap::<_, Vec<_>>::new();
        for (account, login) in accounts.iter().zip(join_all(logins).await) {
            by_secret.entry(&account.secret).or_default().push(login);
        }
        self.alarms.lock().secrets.retain(|secret, _| !all || by_secret.contains_key(secret));
        let mut failures = Failures::default();
        for (secret, logins) in by_secret {
            failures.add(self.report_login(cx, secret, Alarm::of_logins(&logins)).await);
        }
        failures.into_result()
    }

    async fn report_login(
        &self,
        cx: &Context,
        secret: &SecretRef,
        now: Alarm,
    ) -> Result<(), Error> {
        let object = ObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("Secret".to_owned()),
            namespace: Some(secret.namespace.clone()),
            name: Some(secret.name.clone()),
            ..ObjectReference::default()
        };
        let events = cx.events.topic(&object, CREDENTIALS.0);
        let last = self.alarms.lock().secrets.get(secret).cloned();
        let alarm = or_held(now, last, &events).await?;
        self.alarms.lock().secrets.insert(secret.clone(), alarm.clone());
        publish(&alarm, &events, CREDENTIALS).await
    }
}

/// Without an answer, an alarm stays raised. After a restart, the last Event tells whether it was.
async fn or_held(now: Alarm, last: Option<Alarm>, events: &Topic<'_>) -> Result<Alarm, Error> {
    let held = match last {
        _ if now != Alarm::Unknown => return Ok(now),
        Some(last) => last.event().cloned(),
        None => events.current_warning().await?,
    };
    Ok(held.map_or(Alarm::Unknown, Alarm::Raised))
}

async fn publish(alarm: &Alarm, events: &Topic<'_>, wording: Wording) -> Result<(), Error> {
    match alarm {
        Alarm::Raised(event) => events.record(event.clone()).await,
        Alarm::Clear | Alarm::PartlyClear => events.resolve(wording.1, wording.2).await,
        Alarm::Unknown => Ok(()),
    }
}
