//! Audits the objects of one tenant's cloud account.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::future::join;
use futures::{FutureExt, StreamExt, stream};
use machineguard_cluster::{Error, resources};
use machineguard_engine::{UncheckedField, Verdict, WaitLimit};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{Account, Action, Finding, Object, ObjectName};
use machineguard_rules::findings_for_unchecked;
use parking_lot::Mutex;

use super::alarms::{Alarm, Subject};
use super::health::report_warnings;
use super::tenant_selection::Audited;
use super::tenants::TenantAudit;
use super::{identity, is_about_unchecked, review};
use crate::capacity::Shortages;
use crate::credentials::{Login, log_in_afresh};
use crate::in_time;
use crate::instances::{INSTANCE_GONE, Instances, WantedInstances};
use crate::launchability::{Launchability, assess, failed_check};
use crate::{CLOUD_TIMEOUT, Context, quota};

/// In each account.
const CONCURRENCY: usize = 8;
/// For each object of an account that has let a call of this pass time out.
const BRIEF_WAIT: Duration = Duration::from_secs(1);

/// The objects of one account, in one pass.
struct AccountAudit<'a> {
    cx: &'a Context,
    audit: &'a TenantAudit,
    since: Instant,
    login: Option<Login>,
    instances: Result<Instances<'a>, Unknown>,
    shortages: Shortages,
    has_timed_out: AtomicBool,
    /// The identities of each set's findings.
    reported: Mutex<HashMap<ObjectName, HashSet<u64>>>,
}

/// What is known of one object so far.
#[derive(Default)]
struct Outcome {
    findings: Vec<Finding>,
    has_fault: bool,
    unchecked: Option<UncheckedField>,
    /// An alarm stays raised for want of an answer, and so does the Report.
    is_in_doubt: bool,
}

impl TenantAudit {
    /// Each object, with why it could not be checked.
    pub(super) async fn audit<'o>(
        &self,
        cx: &Context,
        account: Option<&Arc<Account>>,
        all: &'o [Audited],
    ) -> Vec<(&'o Object, Result<Option<String>, Error>)> {
        let (engine, since) = (&cx.engine, Instant::now());
        let objects = || all.iter().map(|it| &it.object);
        let login = async { Some(log_in_afresh(engine, account?).await) };
        let wanted = WantedInstances::from_iter(objects());
        let instances = in_time(CLOUD_TIMEOUT, Instances::list(engine, wanted));
        let wait_limit = WaitLimit::Batch { since, timeout: CLOUD_TIMEOUT };
        let shortages = Shortages::among(engine, objects(), wait_limit);
        let ((login, instances), shortages) = join(join(login, instances), shortages).await;
        let has_timed_out =
            matches!(&login, Some(Login::Unknown(it)) if it.cause == Cause::Timeout);
        let audit = AccountAudit {
            cx,
            audit: self,
            since,
            login,
            instances,
            shortages,
            has_timed_out: has_timed_out.into(),
            reported: Mutex::default(),
        };
        let mut outcomes = Vec::new();
        // Sets come first, so that their Machines need not repeat them.
        for is_set in [true, false] {
            let mut audits = Vec::new();
            for audited in all.iter().filter(|it| it.object.kind.is_set() == is_set) {
                let audit = &audit;
                // Boxed only when its turn comes, since the future is large.
                audits.push(async move { (&audited.object, audit.object(audited).boxed().await) });
            }
            outcomes.extend(
                stream::iter(audits).buffer_unordered(CONCURRENCY).collect::<Vec<_>>().await,
            );
        }
        outcomes
    }
}

impl AccountAudit<'_> {
    async fn object(&self, audited: &Audited) -> Result<Option<String>, Error> {
        let (Self { cx, audit, .. }, object) = (self, &audited.object);
        let mut outcome = Outcome::default();
        if let Some(why) = resources::too_large(object) {
            audit.health.report_too_large(cx, object, &why).await?;
            return Ok(Some(why));
        }
        if audited.is_reviewed {
            self.spec(audited, &mut outcome).await?;
        }
        if object.kind.is_set() && !object.launches.is_empty() {
            let mut room = quota::room(&cx.engine, object, self.wait_limit()).await;
            self.shortages.add_to(&mut room, object);
            self.report(object, Subject::Quota, room, &mut outcome).await?;
            let alarm = Alarm::of_logins(self.login.as_slice());
            audit.health.set(cx, object, Subject::Credentials, alarm).await?;
        }
        if object.instance_id().is_some() && object.platform().is_some() {
            self.report(object, Subject::Instance, self.instance(object).await, &mut outcome)
                .await?;
        }
        let Outcome { mut findings, unchecked, is_in_doubt, .. } = outcome;
        // Some gaps draw no finding, and a policy can switch the rest off. Neither is a pass.
        if let Some(gap) = unchecked.clone().filter(|_| object.kind.is_set())
            && !findings.iter().any(|it| is_about_unchecked(it) || it.action == Action::Deny)
        {
            let unknown = Unknown::new(Cause::Unavailable, &gap.unknown);
            findings
                .extend(findings_for_unchecked(object.kind, &[UncheckedField { unknown, ..gap }]));
        }
        if let Some(reports) = audit.reports.as_ref().filter(|_| !is_in_doubt) {
            reports.publish(cx, object, &findings).await?;
        }
        Ok(unchecked.map(|gap| gap.unknown.to_string()))
    }

    async fn spec(&self, audited: &Audited, outcome: &mut Outcome) -> Result<(), Error> {
        let (Self { cx, audit, .. }, object) = (self, &audited.object);
        let last = audit.health.last_faults(cx, object).await?;
        let (forecast, verdict) = review(&cx.engine, object, self.wait_limit()).await;
        self.note_timeouts(&forecast);
        let faults = Vec::from_iter(forecast.with_action(Action::Deny).cloned());
        let [own_faults, own] = [&faults, &verdict.findings].map(|all| self.own(audited, all));
        if object.kind.is_set() {
            let all = faults.iter().chain(&verdict.findings).map(identity);
            self.reported.lock().insert(ObjectName::of(object), all.collect());
        }
        // A broken link is itself the fault that keeps the cloud from being asked.
        let gap = failed_check(&forecast)
            .filter(|gap| gap.unknown.cause != Cause::Unlinked || faults.is_empty());
        let is_open = object.launches.first().is_some_and(|launch| launch.account.is_open());
        let assessed = match assess(object, &forecast, &own_faults, last.clone()) {
            // Without its links no rule has run, and so none says that it lacked an answer.
            Launchability::Launchable if object.launches.is_empty() && gap.is_some() => {
                last.map_or(Launchability::Launchable, Launchability::StillPresumedBroken)
            }
            assessed => assessed,
        };
        audit.health.report_faults(cx, object, &assessed, is_open && gap.is_none()).await?;
        report_warnings(cx, object, &verdict, &own, &faults).await?;
        let is_in_doubt = matches!(assessed, Launchability::StillPresumedBroken(_));
        *outcome = Outcome {
            findings: own,
            has_fault: !faults.is_empty(),
            unchecked: gap.cloned(),
            is_in_doubt,
        };
        Ok(())
    }

    async fn instance(&self, machine: &Object) -> Verdict {
        let unknown = match &self.instances {
            _ if machine.launches.is_empty() => {
                Unknown::new(Cause::Unlinked, "its infrastructure machine could not be read")
            }
            Ok(instances) => return instances.verdict(machine).await,
            Err(unknown) => unknown.clone(),
        };
        let (rule, field) = (INSTANCE_GONE.id.into(), "spec.providerID".to_owned());
        Verdict { findings: Vec::new(), unchecked: vec![UncheckedField { rule, field, unknown }] }
    }

    async fn report(
        &self,
        object: &Object,
        subject: Subject,
        verdict: Verdict,
        outcome: &mut Outcome,
    ) -> Result<(), Error> {
        self.note_timeouts(&verdict);
        outcome.is_in_doubt |= self.audit.health.report(self.cx, object, subject, &verdict).await?;
        // A fault may explain why nothing could be asked.
        if outcome.unchecked.is_none() && !outcome.has_fault {
            outcome.unchecked = failed_check(&verdict).cloned();
        }
        outcome.findings.extend(self.cx.engine.settled(object, verdict.findings));
        Ok(())
    }

    /// Those that its set has not reported.
    fn own(&self, audited: &Audited, findings: &[Finding]) -> Vec<Finding> {
        let reported = self.reported.lock();
        let of_set = audited.set.as_ref().and_then(|set| reported.get(set));
        let is_own = |it: &&Finding| !of_set.is_some_and(|all| all.contains(&identity(it)));
        findings.iter().filter(is_own).cloned().collect()
    }

    fn note_timeouts(&self, verdict: &Verdict) {
        if failed_check(verdict).is_some_and(|gap| gap.unknown.cause == Cause::Timeout) {
            self.has_timed_out.store(true, Ordering::Relaxed);
        }
    }

    fn wait_limit(&self) -> WaitLimit {
        let has_timed_out = self.has_timed_out.load(Ordering::Relaxed);
        let timeout = if has_timed_out { BRIEF_WAIT } else { CLOUD_TIMEOUT };
        WaitLimit::Batch { since: self.since, timeout }
    }
}
