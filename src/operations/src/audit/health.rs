//! Raises and ends the alarms: a fault, an instance that is down, a full quota, refused credentials.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::ObjectReference;
use machineguard_cluster::Error;
use machineguard_cluster::events::{Content, Topic};
use machineguard_engine::{Verdict, WaitLimit};
use machineguard_model::{Account, Finding, Kind, Object, SecretRef};
use parking_lot::Mutex;

use super::alarms::{Alarm, Alarms, Subject};
use crate::capacity::Shortages;
use crate::instances::{Instances, WantedInstances, is_noted_down};
use crate::launchability::{Launchability, failed_check, spec_warning};
use crate::{Context, credentials, quota};

/// A topic, and the reason and message of the Event that ends its alarm.
type Wording = (&'static str, &'static str, &'static str);

const FAULTS: Wording = ("audit", "FaultsCleared", "The faults that were reported are gone.");
const INSTANCE: Wording = ("instance", "InstanceRunning", "The instance is running again.");
const QUOTA: Wording = ("quota", "QuotaAvailable", "The quota has room again.");
const CREDENTIALS: Wording =
    ("credentials", "CredentialsAccepted", "The cloud accepts the credentials again.");

const WARNINGS: &str = "audit-warnings";

#[derive(Default)]
pub struct Health {
    pub alarms: Arc<Mutex<Alarms>>,
}

/// The instances of all Machines. One that could not be listed here is asked for by id.
pub async fn list_instances(cx: &Context) -> Instances<'_> {
    let mut wanted = WantedInstances::default();
    for namespace in cx.namespaces.iter().filter(|_| cx.cluster.infrastructure_failure().is_none())
    {
        let mut machines = cx.list(Kind::Machine, namespace);
        while let Some(Ok(machine)) = machines.next().await {
            wanted.extend(Some(&machine).filter(|it| !it.is_deleting() && !it.is_paused()));
        }
    }
    Instances::list(&cx.engine, wanted).await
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

/// Announces the findings that fail no launch. `own` are those of `verdict` that no set has.
pub async fn report_warnings(
    cx: &Context,
    object: &Object,
    verdict: &Verdict,
    own: &[Finding],
    faults: &[Finding],
) -> Result<(), Error> {
    match spec_warning(own, faults).filter(|_| failed_check(verdict).is_none()) {
        Some(message) => cx.events_of(object, WARNINGS).warn("SpecWarning", &message).await,
        None => Ok(()),
    }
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
        let is_raised = self.set(cx, object, subject, Alarm::of(verdict)).await?;
        Ok(is_raised && verdict.findings.is_empty())
    }

    /// Whether the alarm is raised now.
    pub(super) async fn set(
        &self,
        cx: &Context,
        object: &Object,
        subject: Subject,
        now: Alarm,
    ) -> Result<bool, Error> {
        let wording = match subject {
            Subject::Fault => FAULTS,
            Subject::Quota => QUOTA,
            Subject::Instance => INSTANCE,
            Subject::Credentials => CREDENTIALS,
        };
        let events = cx.events_of(object, wording.0);
        let last = self.alarms.lock().get(object, subject).cloned();
        let alarm = or_held(now, last, &events).await?;
        self.alarms.lock().set(object, subject, alarm.clone());
        publish(&alarm, &events, wording).await?;
        Ok(alarm.event().is_some())
    }

    /// What was last reported of the object's faults. An outage may outlast the Event.
    pub async fn last_faults(
        &self,
        cx: &Context,
        object: &Object,
    ) -> Result<Option<Content>, Error> {
        let last = self.alarms.lock().get(object, Subject::Fault).cloned();
        let held = or_held(Alarm::Unknown, last, &cx.events_of(object, FAULTS.0)).await?;
        Ok(held.event().cloned())
    }

    /// `is_checked` says whether the absence of a fault can be trusted.
    pub async fn report_faults(
        &self,
        cx: &Context,
        object: &Object,
        assessed: &Launchability,
        is_checked: bool,
    ) -> Result<(), Error> {
        let announced = match assessed.report() {
            Some(report) => Alarm::Raised(report.clone()),
            None if *assessed == Launchability::Launchable => Alarm::Clear,
            None => Alarm::Unknown,
        };
        let is_unproven = announced == Alarm::Clear && !is_checked;
        let alarm = if is_unproven { Alarm::Unknown } else { announced.clone() };
        self.alarms.lock().set(object, Subject::Fault, alarm);
        publish(&announced, &cx.events_of(object, FAULTS.0), FAULTS).await
    }

    /// For an object of which only a part could be read. A fault that was reported stays.
    pub async fn report_too_large(
        &self,
        cx: &Context,
        object: &Object,
        why: &str,
    ) -> Result<(), Error> {
        let alarm = self.last_faults(cx, object).await?.map_or(Alarm::Unknown, Alarm::Raised);
        self.alarms.lock().set(object, Subject::Fault, alarm);
        self.leave_unchecked(object);
        cx.events_of(object, WARNINGS).warn("TooLarge", &format!("Not checked: {why}.")).await
    }

    /// Logs in to each account. If they are `all` that there are, any other Secret is forgotten.
    pub async fn log_in(
        &self,
        cx: &Context,
        accounts: BTreeSet<Arc<Account>>,
        all: bool,
    ) -> Result<(), Error> {
        let logins = accounts.iter().map(|it| credentials::log_in_afresh(&cx.engine, it));
        let mut by_secret = BTreeMap::<_, Vec<_>>::new();
        for (account, login) in accounts.iter().zip(join_all(logins).await) {
            by_secret.entry(&account.secret).or_default().push(login);
        }
        self.alarms.lock().secrets.retain(|secret, _| !all || by_secret.contains_key(secret));
        let mut outcome = Ok(());
        for (secret, logins) in by_secret {
            outcome = outcome.and(self.report_login(cx, secret, Alarm::of_logins(&logins)).await);
        }
        outcome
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
