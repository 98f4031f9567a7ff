//! The loop: evaluate, fetch what was missing, evaluate again.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use json_patch::Patch;
use machineguard_cloud::Cloud;
use machineguard_model::facts::Unknown;
use machineguard_model::{Account, Action, ClusterInfo, Finding, MachineRecord, Object, names};
use machineguard_rules::{self as rules, Change, ReviewInput, UncheckedField};

use crate::cache::FactCache;
use crate::connections::Connections;
use crate::judge::{Judge, Judgement, Scope, may_wait};
use crate::policy::api::matches_pattern;
use crate::policy::{Policies, TIME_FOR_EXPRESSIONS, Validator};
use crate::review_facts::ReviewFacts;
use crate::{Clouds, ClusterView, Metrics};

/// Evidence older than this is fetched again before it is held against anyone.
const RECONFIRM_AFTER: Duration = Duration::from_secs(1);
/// An admission does not wait for other answers until the evidence for a fault is this old.
const EVIDENCE_LIFE: Duration = Duration::from_millis(1900);

#[derive(Clone, Debug)]
pub struct Settings {
    /// Lowers every denial to a warning.
    pub warn_only: bool,
    /// The users who are never denied and never kept waiting. A final `*` matches any rest.
    pub controllers: Vec<String>,
}

impl Settings {
    /// The service accounts of the Machine API namespaces, the machine config operator, Cluster API
    /// (which creates mirror Machines) and `kube-system`.
    pub fn default_controllers(namespaces: &[String]) -> Vec<String> {
        let namespaces = namespaces.iter().map(String::as_str).chain([
            "openshift-machine-config-operator",
            "openshift-cluster-api",
            "kube-system",
        ]);
        let accounts = namespaces.map(|namespace| format!("system:serviceaccount:{namespace}:*"));
        accounts.chain(["system:kube-controller-manager".to_owned()]).collect()
    }

    fn is_controller(&self, user: &str) -> bool {
        self.controllers.iter().any(|pattern| matches_pattern(pattern, user))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            warn_only: false,
            controllers: Self::default_controllers(&[names::DEFAULT_NAMESPACE.to_owned()]),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub object: &'a Object,
    pub change: Change<'a>,
    /// Empty outside admission.
    pub user: &'a str,
}

/// How long a review may wait for the cloud, and how old a cached fact may be.
#[derive(Clone, Copy, Debug)]
pub enum WaitLimit {
    Admission {
        deadline: Instant,
    },
    /// One of many reviews that share their facts: any from `since` or later will do.
    Batch {
        since: Instant,
        timeout: Duration,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    /// Every check that could not be made, including those that no finding mentions.
    pub unchecked: Vec<UncheckedField>,
}

impl Verdict {
    pub fn with_action(&self, action: Action) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.action == action)
    }

    /// The strictest action of any finding.
    pub fn action(&self) -> Action {
        self.findings.iter().map(|finding| finding.action).max().unwrap_or(Action::Off)
    }

    pub fn is_denied(&self) -> bool {
        self.action() == Action::Deny
    }
}

pub struct Engine {
    view: Arc<dyn ClusterView>,
    connections: Connections,
    cache: Arc<FactCache>,
    settings: Settings,
    /// From files, beside the cluster's.
    own_policies: Policies,
    own_machines: Vec<Arc<MachineRecord>>,
}

impl Engine {
    pub fn new(view: Arc<dyn ClusterView>, clouds: Clouds, settings: Settings) -> Self {
        Self {
            view,
            connections: Connections::new(clouds),
            cache: Arc::new(FactCache::new()),
            settings,
            own_policies: Policies::default(),
            own_machines: Vec::new(),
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
        Self { own_machines, ..self }
    }

    fn policies(&self) -> Arc<Policies> {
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
        self.connections.get(account, &*self.view).map(|connection| Arc::clone(&connection.cloud))
    }

    pub fn metrics(&self) -> &Metrics {
        &self.cache.metrics
    }

    /// The defaults for a new object, and the findings about how it is written. Calls no cloud.
    pub fn mutate(&self, object: &Object, user: &str) -> (Patch, Verdict) {
        let (cluster, policies) = (self.view.info(), self.policies());
        let request = Request { object, change: Change::Create, user };
        let (mut judge, input) = self.prepare(Scope::Spelling, request, &cluster, &policies);
        let Judgement { findings, unchecked, .. } = judge.judge(input, &mut self.facts(None));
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

    /// Whether `user` is only ever warned about `object`.
    pub fn is_controller(&self, user: &str, object: &Object) -> bool {
        self.settings.is_controller(user) || self.policies().is_controller(user, object)
    }

    /// Whether a review of `object` runs CEL, and so may take much longer than others.
    pub fn runs_expressions(&self, object: &Object) -> bool {
        self.policies().has_validations(object)
    }

    pub async fn review(&self, request: Request<'_>, wait_limit: WaitLimit) -> Verdict {
        self.review_under(&self.policies(), request, wait_limit).await
    }

    /// A review whose expressions get only `time`, and whether that was enough for all of them.
    pub async fn review_briefly(
        &self,
        request: Request<'_>,
        wait_limit: WaitLimit,
        time: Duration,
    ) -> (Verdict, bool) {
        self.review_within(&self.policies(), request, wait_limit, time).await
    }

    /// What the cloud would make of a stored object, which no policy changes: each denial is
    /// certain to fail a launch.
    pub async fn forecast(&self, object: &Object, wait_limit: WaitLimit) -> Verdict {
        self.forecast_after(object, Change::None, wait_limit).await
    }

    /// The same, were the object created now, which is when a quota counts.
    pub async fn forecast_as_new(&self, object: &Object, wait_limit: WaitLimit) -> Verdict {
        self.forecast_after(object, Change::Create, wait_limit).await
    }

    async fn forecast_after(
        &self,
        object: &Object,
        change: Change<'_>,
        wait_limit: WaitLimit,
    ) -> Verdict {
        let request = Request { object, change, user: "" };
        let mut verdict = self.review_under(&Policies::default(), request, wait_limit).await;
        verdict.unchecked.retain(|skipped| rules::concerns_launch(&skipped.rule));
        for finding in verdict.findings.iter_mut().filter(|it| !rules::concerns_launch(&it.rule)) {
            finding.action = finding.action.min(Action::Warn);
        }
        verdict
    }

    async fn review_under(
        &self,
        policies: &Policies,
        request: Request<'_>,
        wait_limit: WaitLimit,
    ) -> Verdict {
        self.review_within(policies, request, wait_limit, TIME_FOR_EXPRESSIONS).await.0
    }

    async fn review_within(
        &self,
        policies: &Policies,
        request: Request<'_>,
        wait_limit: WaitLimit,
        time_for_expressions: Duration,
    ) -> (Verdict, bool) {
        let cluster = self.view.info();
        let (mut judge, input) = self.prepare(Scope::Everything, request, &cluster, policies);
        judge.validator.limit_time(time_for_expressions);
        if let WaitLimit::Admission { deadline } = wait_limit {
            judge.validator.end_soon_after(deadline);
        }
        let now = Instant::now();
        let (deadline, since, oldest) = match wait_limit {
            WaitLimit::Admission { deadline } => {
                (deadline, now.checked_sub(RECONFIRM_AFTER).unwrap_or(now), None)
            }
            WaitLimit::Batch { since, timeout } => (now + timeout, since, Some(since)),
        };
        let mut facts = self.facts(oldest);
        let mut loads = FuturesUnordered::new();
        let mut waiting = may_wait(&input);
        // Judging after every answer lets a dependent look-up start while another service hangs.
        let Judgement { findings, mut unchecked, unevaluated, .. } = loop {
            let judgement = judge.judge(input, &mut facts);
            if waiting {
                let requested = facts.request(&judgement.evidence, since).into_iter();
                loads.extend(requested.map(|(id, load)| load.map(move |loaded| (id, loaded))));
            }
            if !waiting || loads.is_empty() {
                break judgement;
            }
            let expiry = facts
                .confirmed_at(&judgement.denial_evidence)
                .filter(|_| oldest.is_none())
                .map(|at| at + EVIDENCE_LIFE);
            let until = expiry.map_or(deadline, |expiry| expiry.min(deadline));
            let mut arrived =
                tokio::time::timeout_at(until.into(), loads.next()).await.ok().flatten();
            if arrived.is_none() {
                facts.give_up();
                waiting = false;
            }
            while let Some((id, loaded)) = arrived {
                facts.fill(id, loaded);
                arrived = loads.next().now_or_never().flatten();
            }
        };
        self.metrics().record_lookups(facts.hits_and_misses(), &unchecked);
        unchecked.extend(unevaluated);
        (Verdict { findings, unchecked }, !judge.validator.ran_out())
    }

    fn facts(&self, oldest: Option<Instant>) -> ReviewFacts<'_> {
        ReviewFacts::new(&self.cache, &self.connections, &*self.view, &self.own_machines, oldest)
    }

    fn prepare<'a>(
        &self,
        scope: Scope,
        request: Request<'a>,
        cluster: &'a ClusterInfo,
        policies: &'a Policies,
    ) -> (Judge<'a>, ReviewInput<'a>) {
        let Request { object, change, user } = request;
        let by_controller =
            self.settings.is_controller(user) || policies.is_controller(user, object);
        (
            Judge {
                scope,
                policies,
                validator: Validator::new(policies, user),
                warn_only: self.settings.warn_only,
            },
            ReviewInput { object, change, cluster, by_controller, now: Timestamp::now() },
        )
    }
}
