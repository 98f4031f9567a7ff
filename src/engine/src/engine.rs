//! The entry points: mutation, admission and the forecast of a launch.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use json_patch::Patch;
use machineguard_cloud::Cloud;
use machineguard_model::cluster_api::names::TOPOLOGY_DRY_RUN_ANNOTATION;
use machineguard_model::facts::Unknown;
use machineguard_model::{
    Account, Action, Applied, ClusterInfo, Finding, MachineRecord, Object, Plan, Referents, Secret,
    SecretRef,
};
use machineguard_rules::{self as rules, Change, ReviewInput};

use crate::cache::FactCache;
use crate::connections::{Connections, tenant_of};
use crate::fetch::{WaitLimit, judge_as_facts_arrive};
use crate::judge::{Judge, Judgement, Scope};
use crate::policy::{Policies, Requester, TIME_FOR_EXPRESSIONS, Validator};
use crate::review_facts::{FileObjects, ReviewFacts};
use crate::{CachedFacts, Clouds, ClusterView, Metrics, Settings, Verdict, dry_run};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub object: &'a Object,
    pub change: Change<'a>,
    /// Empty outside admission.
    pub user: &'a str,
}

pub struct Engine {
    view: Arc<dyn ClusterView>,
    connections: Connections,
    cache: Arc<FactCache>,
    settings: Settings,
    /// From files, beside the cluster's.
    own_policies: Policies,
    files: FileObjects,
    /// In place of the real time.
    now: Option<Timestamp>,
}

impl Engine {
    pub fn new(view: Arc<dyn ClusterView>, clouds: Clouds, settings: Settings) -> Self {
        Self {
            view,
            connections: Connections::new(clouds),
            cache: Arc::new(FactCache::new()),
            settings,
            own_policies: Policies::default(),
            files: FileObjects::default(),
            now: None,
        }
    }

    /// Adds policies, each in place of any of the cluster's with the same name.
    #[must_use]
    pub fn with_policies(self, own_policies: Policies) -> Self {
        Self { own_policies, ..self }
    }

    /// Adds the Machines of files, for the rules that compare an object with its neighbours. A
    /// stored namesake takes precedence, since applying the file keeps its owner and its instance.
    #[must_use]
    pub fn with_machines(self, mut own_machines: Vec<Arc<MachineRecord>>) -> Self {
        let stored = self.view.machines().unwrap_or_default();
        let stored: HashSet<_> = stored.iter().map(|it| (&it.namespace, &it.name)).collect();
        own_machines.retain(|it| !stored.contains(&(&it.namespace, &it.name)));
        Self { files: FileObjects { machines: own_machines, ..self.files }, ..self }
    }

    /// Adds the user-data Secrets of files, each in place of its stored namesake. Only rules see
    /// them, and no cloud is asked with them.
    #[must_use]
    pub fn with_user_data(self, user_data: BTreeMap<SecretRef, Arc<Secret>>) -> Self {
        Self { files: FileObjects { user_data, ..self.files }, ..self }
    }

    /// Adds the objects of files that links lead through, each in place of its stored namesake.
    #[must_use]
    pub fn with_referents(self, referents: Referents) -> Self {
        Self { files: FileObjects { referents, ..self.files }, ..self }
    }

    /// With the launches that its links lead to, through the files and then the cluster.
    pub fn linked(&self, object: Object) -> Object {
        if object.cluster_api().is_none() {
            return object;
        }
        let links = Applied { files: &self.files.referents, stored: self.view.links() };
        object.linked(&links, &self.view.info(), self.now())
    }

    /// Judges as of `now`, for a gathering and for the tests of policies.
    #[must_use]
    pub fn at(self, now: Timestamp) -> Self {
        Self { now: Some(now), ..self }
    }

    /// The time that it judges as of, from which every age counts.
    pub fn now(&self) -> Timestamp {
        self.now.unwrap_or_else(Timestamp::now)
    }

    /// Those that it judges by.
    pub fn policies(&self) -> Arc<Policies> {
        let stored = self.view.policies();
        if self.own_policies.iter().next().is_none() {
            return stored;
        }
        let kept = stored
            .iter()
            .filter(|policy| self.own_policies.iter().all(|own| own.name != policy.name));
        Arc::new(kept.chain(self.own_policies.iter()).cloned().collect())
    }

    pub fn view(&self) -> &dyn ClusterView {
        &*self.view
    }

    /// The cloud behind an account, under its current credentials.
    pub fn cloud(&self, account: &Arc<Account>) -> Result<Arc<dyn Cloud>, Unknown> {
        let connection = self.connections.get(account, tenant_of(account, None), &*self.view)?;
        Ok(Arc::clone(&connection.cloud))
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn metrics(&self) -> &Metrics {
        &self.cache.metrics
    }

    /// The defaults for a new object, and the findings about how it is written. Calls no cloud.
    pub fn mutate(&self, object: &Object, user: &str) -> (Patch, Verdict) {
        if object.cluster_api().is_some() {
            return Default::default();
        }
        let (cluster, policies, plans) = (self.view.info(), self.policies(), OnceLock::new());
        let request = Request { object, change: Change::Create, user };
        let (mut judge, input) =
            self.prepare(Scope::Spelling, request, &plans, &cluster, &policies);
        let Judgement { findings, unchecked, .. } = judge.judge(input, &mut self.facts(None, None));
        let machines = || self.view.machines();
        (
            rules::defaults::for_new(object, user, &cluster, machines, policies.defaults(object)),
            Verdict { findings, unchecked },
        )
    }

    /// The one write on an update: our annotation, for a Machine that would be left with none.
    pub fn mutate_update(&self, object: &Object, old: &Object) -> Patch {
        rules::defaults::for_update(object, old)
    }

    /// Gives the findings that were made outside a review the actions that the policies ask for.
    pub fn settled(&self, object: &Object, mut findings: Vec<Finding>) -> Vec<Finding> {
        let (policies, now) = (self.policies(), self.now());
        findings.retain_mut(|finding| {
            policies.settle(finding, object, now);
            finding.action != Action::Off
        });
        findings
    }

    /// Whether `user` is only ever warned about `object`.
    pub fn is_controller(&self, user: &str, object: &Object) -> bool {
        self.settings.is_controller(user, object, &*self.view)
            || self.policies().is_controller(user, object)
    }

    /// Whether a review of `object` runs CEL, and so may take much longer than others.
    pub fn runs_expressions(&self, object: &Object) -> bool {
        self.policies().has_validations(object)
    }

    pub async fn review(&self, request: Request<'_>, wait_limit: WaitLimit) -> Verdict {
        self.review_briefly(request, Requester::NOBODY, wait_limit, TIME_FOR_EXPRESSIONS).await.0
    }

    /// A review whose expressions get only `time`, and whether that was enough for all of them.
    pub async fn review_briefly(
        &self,
        request: Request<'_>,
        requester: &Requester,
        wait_limit: WaitLimit,
        time: Duration,
    ) -> (Verdict, bool) {
        self.review_within(&self.policies(), request, requester, wait_limit, time).await
    }

    /// What the cloud would make of a stored object, which no policy changes: each denial is
    /// certain to fail a launch. A quota counts only if `change` adds Machines.
    pub async fn forecast(
        &self,
        object: &Object,
        change: Change<'_>,
        wait_limit: WaitLimit,
    ) -> Verdict {
        let request = Request { object, change, user: "" };
        let mut verdict = self
            .review_within(
                &Policies::default(),
                request,
                Requester::NOBODY,
                wait_limit,
                TIME_FOR_EXPRESSIONS,
            )
            .await
            .0;
        verdict.unchecked.retain(|it| rules::concerns_launch(&it.rule));
        for finding in verdict.findings.iter_mut().filter(|it| !rules::concerns_launch(&it.rule)) {
            finding.action = finding.action.min(Action::Warn);
        }
        for finding in verdict.findings.iter_mut().filter(|it| rules::concerns_secret(&it.rule)) {
            finding.action = Action::Deny;
        }
        verdict
    }

    /// Runs `look_up` until the account's cloud has answered all that it asks.
    pub async fn look_up<T>(
        &self,
        account: &Arc<Account>,
        wait_limit: WaitLimit,
        look_up: impl Fn(&mut CachedFacts<'_>) -> T,
    ) -> T {
        let facts = self.facts(None, wait_limit.oldest());
        CachedFacts { facts, account }.resolve(wait_limit, look_up).await
    }

    /// What the cloud says when it is asked to try the object's launches, after `review` has denied
    /// none. A policy can switch this off, and otherwise applies only through [`Self::settled`].
    pub async fn dry_run(
        &self,
        object: &Object,
        review: &Verdict,
        wait_limit: WaitLimit,
    ) -> Verdict {
        let rule = rules::LAUNCH_REFUSED.id;
        let mut accounts = object.launches.iter().map(|launch| &launch.account);
        if !dry_run::is_due(object, review)
            || !accounts.any(|account| self.connections.acts_as_provider(account, &*self.view))
            || self.policies().switch_off(rule, object)
        {
            return Verdict::default();
        }
        if let Some(unknown) = dry_run::outage(review).cloned() {
            let field = object.kind.provider_field("");
            let unchecked = vec![rules::UncheckedField { rule: rule.into(), field, unknown }];
            return Verdict { findings: Vec::new(), unchecked };
        }
        let (cluster, policies, plans) = (self.view.info(), Policies::default(), OnceLock::new());
        let request = Request { object, change: Change::None, user: "" };
        let (mut judge, input) = self.prepare(Scope::DryRun, request, &plans, &cluster, &policies);
        let mut facts = self.facts(Some(input.object), wait_limit.oldest());
        let Judgement { mut findings, unchecked, .. } =
            judge_as_facts_arrive(&mut judge, input, &mut facts, wait_limit).await;
        // One that got no answer is listed, and draws no warning.
        findings.retain(|finding| finding.rule == rule);
        Verdict { findings, unchecked }
    }

    async fn review_within(
        &self,
        policies: &Policies,
        request: Request<'_>,
        requester: &Requester,
        wait_limit: WaitLimit,
        time_for_expressions: Duration,
    ) -> (Verdict, bool) {
        let (cluster, plans) = (self.view.info(), OnceLock::new());
        let (mut judge, input) =
            self.prepare(Scope::Everything, request, &plans, &cluster, policies);
        let is_admission = matches!(wait_limit, WaitLimit::Admission { .. });
        // The topology controller computes its changes so, whichever user it runs as.
        let is_topologys = requester.dry_run
            && input.object.cluster_api().is_some()
            && input.object.metadata.annotations.contains_key(TOPOLOGY_DRY_RUN_ANNOTATION);
        let by_controller = input.by_controller || is_topologys;
        let input = ReviewInput { is_admission, by_controller, ..input };
        judge.validator.requester = requester;
        judge.validator.budget().limit_time(time_for_expressions);
        if let WaitLimit::Admission { deadline } = wait_limit {
            judge.validator.budget().end_soon_after(deadline);
        }
        let mut facts = self.facts(Some(input.object), wait_limit.oldest());
        let Judgement { findings, mut unchecked, unevaluated, .. } =
            judge_as_facts_arrive(&mut judge, input, &mut facts, wait_limit).await;
        self.metrics().record_lookups(facts.hits_and_misses(), &unchecked);
        unchecked.extend(unevaluated);
        (Verdict { findings, unchecked }, !judge.validator.budget().ran_out())
    }

    fn facts<'a>(&'a self, object: Option<&'a Object>, oldest: Option<Instant>) -> ReviewFacts<'a> {
        let Self { cache, connections, view, files, .. } = self;
        let namespace = object.map(|object| object.metadata.namespace.as_str());
        ReviewFacts::new(cache, connections, &**view, files, namespace, oldest)
    }

    fn prepare<'a>(
        &self,
        scope: Scope,
        request: Request<'a>,
        plans: &'a OnceLock<Vec<Plan>>,
        cluster: &'a ClusterInfo,
        policies: &'a Policies,
    ) -> (Judge<'a>, ReviewInput<'a>) {
        let Request { object, change, user } = request;
        let by_controller = self.settings.is_controller(user, object, &*self.view)
            || policies.is_controller(user, object);
        let now = self.now();
        (
            Judge { scope, policies, validator: Validator::new(policies, user) },
            ReviewInput { object, plans, change, cluster, by_controller, is_admission: true, now },
        )
    }
}
