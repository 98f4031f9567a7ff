//! Runs the admission rules over stored objects, and publishes what they find.

mod gauges;
mod tenants;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use async_trait::async_trait;
use futures::future::{join, join_all};
use kube::api::ObjectMeta;
use machineguard_cluster::{fingerprint, resources};
use machineguard_engine::policy::Policies;
use machineguard_engine::{Verdict, WaitLimit};
use machineguard_model::{Account, Action, Finding, Kind, Object};
use machineguard_operations::audit::health::{self, Health};
use machineguard_operations::audit::{
    Reports, TenantAudit, identity, is_among, review, take_past_faults,
};
use machineguard_operations::capacity::Shortages;
use machineguard_operations::instances::Instances;
use machineguard_operations::launchability::{self, Launchability};
use machineguard_operations::{CLOUD_TIMEOUT, Context, facts_from_now, quota};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::RwLock;

use self::gauges::Gauges;
pub use self::tenants::Tenants;
use crate::failures::Failures;
use crate::job::Job;
use crate::visit;

/// Sets come first, so that their Machines need not repeat them.
const KINDS: [Kind; 3] = [Kind::MachineSet, Kind::ControlPlaneMachineSet, Kind::Machine];
/// How old a fact may be for an object that was just edited, perhaps to use a new image.
const FACT_AGE_AFTER_EDIT: Duration = Duration::from_secs(1);
/// Policies are often applied several at a time.
const POLICY_DEBOUNCE: Duration = Duration::from_secs(1);

pub struct Audit {
    reports: Option<Reports>,
    health: Health,
    state: Mutex<State>,
    /// When the last pass began. A pass holds it for writing, so that a page which it read earlier
    /// never overrules the audit of a later change.
    pass_began: RwLock<Instant>,
}

#[derive(Default)]
struct State {
    /// The resourceVersion of each UID that was audited since the last pass began.
    audited: HashMap<String, String>,
    sets: BTreeMap<SetKey, Arc<AuditedSet>>,
    /// Those that the objects audited since then name.
    accounts: BTreeSet<Arc<Account>>,
    /// Those in force when the last pass began.
    policies: Arc<Policies>,
}

/// Kind, namespace and name.
type SetKey = (Kind, String, String);

struct AuditedSet {
    uid: String,
    generation: Option<i64>,
    /// Under the policies. Only fingerprints are kept, since a value may be long.
    findings: HashSet<u64>,
    /// What fails a launch, whatever the policies say.
    faults: HashSet<u64>,
    template: u64,
    /// Whether that template has ever been checked in full.
    is_checked: bool,
}

/// Why an object could not be checked, if it could not.
type Unchecked = Option<String>;

#[async_trait]
impl Job for Audit {
    /// It leaves each object unchecked instead, and still forgets those that are gone.
    fn needs_infrastructure(&self) -> bool {
        false
    }

    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let mut began = self.pass_began.write().await;
        *began = Instant::now();
        self.state.lock().audited.clear();
        self.state.lock().policies = cx.engine.view().policies();
        let (wait_limit, mut failures) = (facts_from_now(), Failures::default());
        if let Some(reports) = &self.reports {
            for namespace in &cx.namespaces {
                failures.add(reports.read(cx, namespace).await);
            }
        }
        let (mut complete, unchecked) = (true, Mutex::new(Failures::default()));
        let shortages = Shortages::read(&cx.engine, &cx.namespaces, wait_limit);
        let (instances, shortages) = join(health::list_instances(cx), shortages).await;
        // Only a failure to list keeps the objects that are gone from being forgotten.
        let audit = |object: Object| async {
            let what = format!("{} {}", object.kind.as_str(), object.name());
            let outcome =
                match self.audit(cx, object, wait_limit, Some(&instances), &shortages).await {
                    Ok(None) => Ok(()),
                    Ok(Some(why)) => Err(anyhow!("{what} could not be checked: {why}")),
                    Err(error) => Err(error.context(what)),
                };
            unchecked.lock().add(outcome);
            Ok(())
        };
        for kind in KINDS {
            let outcome = visit::each_object(cx, kind, &audit).await;
            if outcome.is_ok() {
                self.forget_unseen(kind);
            }
            complete &= outcome.is_ok();
            failures.add(outcome);
        }
        if cx.cluster.infrastructure_failure().is_none() {
            let accounts = std::mem::take(&mut self.state.lock().accounts);
            failures.add(self.health.log_in(cx, accounts, complete).await);
        }
        if let Some(reports) = self.reports.as_ref().filter(|_| complete) {
            for namespace in &cx.namespaces {
                let seen = |uid: &str| self.state.lock().audited.contains_key(uid);
                failures.add(reports.prune(cx, namespace, seen).await);
            }
        }
        for failure in cx.engine.view().read_failures() {
            failures.add(Err(failure));
        }
        failures.add(unchecked.into_inner().into_result());
        failures.into_result()
    }

    async fn due_early(&self, cx: &Context) {
        let audited_under = Arc::clone(&self.state.lock().policies);
        cx.cluster.policy_watch().until(|now| !Arc::ptr_eq(&now.valid, &audited_under)).await;
        tokio::time::sleep(POLICY_DEBOUNCE).await;
    }

    async fn follow(&self, cx: &Context) {
        let follow =
            |kind| visit::each_change(cx, kind, move |changed| self.changed(cx, kind, changed));
        join_all(KINDS.map(follow)).await;
    }
}

impl Audit {
    /// With the audit of the tenant namespaces, which shares its gauges.
    pub fn new(with_reports: bool, registry: &mut Registry) -> (Self, Tenants) {
        let (health, tenants) = (Health::default(), TenantAudit::new(with_reports));
        let [own, of_tenants] = [&health, &tenants.health].map(|it| Arc::clone(&it.alarms));
        registry.register_collector(Box::new(Gauges { own, of_tenants }));
        let audit = Self {
            reports: with_reports.then(Reports::of_machine_api),
            health,
            state: Mutex::default(),
            pass_began: RwLock::new(Instant::now()),
        };
        (audit, Tenants(tenants))
    }

    async fn changed(&self, cx: &Context, kind: Kind, changed: ObjectMeta) -> anyhow::Result<()> {
        let last_pass = self.pass_began.read().await;
        let [namespace, name, uid, version] =
            [changed.namespace, changed.name, changed.uid, changed.resource_version]
                .map(Option::unwrap_or_default);
        if self.state.lock().audited.get(&uid) == Some(&version) {
            return Ok(());
        }
        let Some(object) = cx.get(kind, &namespace, &name).await? else { return Ok(()) };
        // The steady writes of controllers share the facts of the last pass.
        let recently = Instant::now().checked_sub(FACT_AGE_AFTER_EDIT);
        let since = recently
            .filter(|_| self.is_edited(&object))
            .map_or(*last_pass, |at| at.max(*last_pass));
        let wait_limit = WaitLimit::Batch { since, timeout: CLOUD_TIMEOUT };
        let instances = self.health.is_suspect(&object).then(|| Instances::by_id(&cx.engine));
        let existing = quota::existing(&cx.engine, &object);
        let shortages = match existing.is_some_and(|count| count < object.wanted_machines()) {
            true => Shortages::read(&cx.engine, &cx.namespaces, wait_limit).await,
            false => Shortages::default(),
        };
        let outcome = self.audit(cx, object, wait_limit, instances.as_ref(), &shortages).await;
        if outcome.is_err() {
            self.state.lock().audited.remove(&uid);
        }
        outcome.map(drop)
    }

    /// Whether this is a new object, or a set with a new spec.
    fn is_edited(&self, object: &Object) -> bool {
        match self.set(object.kind, object, object.name()) {
            Some(set) => set.uid != object.metadata.uid || set.generation != generation(object),
            None => !self.state.lock().audited.contains_key(&object.metadata.uid),
        }
    }

    /// Without `instances`, what is known of a Machine's instance stays as it is.
    async fn audit(
        &self,
        cx: &Context,
        object: Object,
        wait_limit: WaitLimit,
        instances: Option<&Instances<'_>>,
        shortages: &Shortages,
    ) -> anyhow::Result<Unchecked> {
        // Neither launches anything. The next pass forgets what was said of them.
        if object.is_deleting() || object.is_paused() {
            return Ok(None);
        }
        let metadata = &object.metadata;
        self.state.lock().audited.insert(metadata.uid.clone(), metadata.resource_version.clone());
        if let Some(failure) = cx.cluster.infrastructure_failure() {
            self.health.leave_unchecked(&object);
            return Ok(Some(failure.to_string()));
        }
        let accounts = object.launches.iter().map(|launch| Arc::clone(&launch.account));
        self.state.lock().accounts.extend(accounts);
        let known =
            self.set(object.kind, &object, object.name()).filter(|set| set.uid == metadata.uid);
        if let Some(why) = resources::too_large(&object) {
            self.remember(&object, AuditedSet::unchecked(&object));
            self.health.report_too_large(cx, &object, &why).await?;
            return Ok(Some(why));
        }

        let last_report = self.health.last_faults(cx, &object).await?;
        let (mut forecast, mut verdict) = review(&cx.engine, &object, wait_limit).await;
        let past = take_past_faults(&cx.engine, &object, &mut forecast, wait_limit).await;
        for finding in verdict.findings.iter_mut().filter(|it| is_among(it, &past)) {
            finding.action = finding.action.min(Action::Audit);
        }
        // A stored worker is launched only once, and its provider then has EC2's real answer.
        let is_worker = object.kind == Kind::Machine && !object.is_control_plane();
        let Verdict { findings: refusals, unchecked } = if is_worker {
            Verdict::default()
        } else {
            cx.engine.dry_run(&object, &forecast, wait_limit).await
        };
        forecast.unchecked.extend(unchecked);
        verdict.findings.extend(cx.engine.settled(&object, refusals.clone()));
        // A refusal denies nothing, but here it met the provider's credentials on its own network.
        let faults: Vec<_> = forecast.with_action(Action::Deny).cloned().chain(refusals).collect();
        let mut own = self.own_findings(&object, &verdict.findings, |set| &set.findings);
        let own_faults = self.own_findings(&object, &faults, |set| &set.faults);
        let assessed = launchability::assess(&object, &forecast, &own_faults, last_report);
        let failed_check = launchability::failed_check(&forecast);
        let was_checked =
            known.is_some_and(|set| set.is_checked && set.template == template(&object));
        let set = AuditedSet {
            findings: verdict.findings.iter().map(identity).collect(),
            faults: faults.iter().map(identity).collect(),
            is_checked: !object.launches.is_empty() && (failed_check.is_none() || was_checked),
            ..AuditedSet::unchecked(&object)
        };
        let is_checked = set.is_checked;
        self.remember(&object, set);

        let mut failures = Failures::default();
        failures.add(self.health.report_faults(cx, &object, &assessed, is_checked).await);
        failures.add(health::report_warnings(cx, &object, &verdict, &own, &faults).await);
        let mut unchecked = failed_check.map(|check| check.unknown.to_string());
        let mut is_in_doubt = matches!(assessed, Launchability::StillPresumedBroken(_));
        for (subject, verdict) in
            health::verdicts(cx, &object, wait_limit, instances, shortages).await
        {
            let held = self.health.report(cx, &object, subject, &verdict).await;
            failures.add(held.map(|held| is_in_doubt |= held));
            own.extend(cx.engine.settled(&object, verdict.findings));
            // A fault may explain why nothing could be asked.
            let verdict = Verdict { findings: faults.clone(), unchecked: verdict.unchecked };
            let failed_check = launchability::failed_check(&verdict);
            unchecked = unchecked.or(failed_check.map(|check| check.unknown.to_string()));
        }
        if let Some(reports) = self.reports.as_ref().filter(|_| !is_in_doubt) {
            failures.add(reports.publish(cx, &object, &own).await);
        }
        failures.into_result().map(|()| unchecked)
    }

    /// What a MachineSet's workers have in common with it is said once, on the set.
    fn own_findings(
        &self,
        object: &Object,
        findings: &[Finding],
        of_set: fn(&AuditedSet) -> &HashSet<u64>,
    ) -> Vec<Finding> {
        let owner =
            object.owner().filter(|it| it.0 == Kind::MachineSet && !object.is_control_plane());
        let set = owner.and_then(|(kind, name)| self.set(kind, object, name));
        let reported = set.as_deref().map(of_set);
        let own = |finding: &&Finding| {
            finding.action > Action::Off
                && !reported.is_some_and(|reported| reported.contains(&identity(finding)))
        };
        findings.iter().filter(own).cloned().collect()
    }

    fn set(&self, kind: Kind, beside: &Object, name: &str) -> Option<Arc<AuditedSet>> {
        let key = (kind, beside.metadata.namespace.clone(), name.to_owned());
        self.state.lock().sets.get(&key).cloned()
    }

    fn remember(&self, object: &Object, set: AuditedSet) {
        if object.kind == Kind::Machine {
            return;
        }
        let key = (object.kind, object.metadata.namespace.clone(), object.name().to_owned());
        self.state.lock().sets.insert(key, Arc::new(set));
    }

    fn forget_unseen(&self, kind: Kind) {
        let State { audited, sets, .. } = &mut *self.state.lock();
        sets.retain(|key, set| key.0 != kind || audited.contains_key(&set.uid));
        self.health.alarms.lock().keep_only(kind, |_, uid| audited.contains_key(uid));
    }
}

impl AuditedSet {
    fn unchecked(object: &Object) -> Self {
        Self {
            uid: object.metadata.uid.clone(),
            generation: generation(object),
            findings: HashSet::new(),
            faults: HashSet::new(),
            template: template(object),
            is_checked: false,
        }
    }
}

fn generation(object: &Object) -> Option<i64> {
    object.raw.pointer("/metadata/generation")?.as_i64()
}

/// Unlike the generation, it stays the same when a set is scaled.
fn template(object: &Object) -> u64 {
    fingerprint(object.raw.pointer("/spec/template"))
}
