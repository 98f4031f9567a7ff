//! Takes objects through the steps of admission: defaults first, then the rules.

use std::sync::OnceLock;

use anyhow::Context;
use machineguard_engine::{Change, Engine, Request, UncheckedField, Verdict, WaitLimit};
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::machine_api::Dispatch;
use machineguard_model::{Object, names};
use machineguard_operations::capacity::Shortages;
use machineguard_operations::instances::Instances;
use machineguard_operations::quota::Existing;
use machineguard_operations::{facts_from_now, quota};
use machineguard_rules::{defaults, manifest};
use serde_json::Value;

use super::failures::{Failure, FailureFinder};
use super::link_gaps;
use crate::engines::ConfiguredEngine;

/// Its reviews share their facts.
pub struct Reviewer<'a> {
    pub engine: &'a Engine,
    configured: &'a ConfiguredEngine,
    /// `None` if the cloud is not meant to be asked.
    failure_finder: Option<FailureFinder<'a>>,
    pub wait_limit: WaitLimit,
    existing: OnceLock<Existing>,
}

impl<'a> Reviewer<'a> {
    pub fn new(configured: &'a ConfiguredEngine) -> Self {
        let wait_limit = facts_from_now();
        let ConfiguredEngine { engine, credentials, .. } = configured;
        let failure_finder = credentials.map(|ambient| FailureFinder::new(engine, ambient));
        Self { engine, configured, failure_finder, wait_limit, existing: OnceLock::new() }
    }

    /// How many Machines of `set` use the quota already, as far as is known.
    pub fn existing(&self, set: &Object) -> i64 {
        self.existing.get_or_init(|| Existing::new(self.engine)).of(set).unwrap_or_default()
    }

    pub fn with_defaults(&self, written: &Object) -> anyhow::Result<Object> {
        if written.cluster_api().is_some() {
            return Ok(written.clone());
        }
        // A review repeats this step's findings.
        let (patch, _) = self.engine.mutate(written, "");
        let raw = defaults::applied(written, &patch).context("cannot apply the defaults")?;
        Ok(self.with_content(written, raw))
    }

    /// The object with its defaults, and the verdict on that.
    pub async fn create(&self, written: &Object) -> anyhow::Result<(Object, Verdict)> {
        let object = self.with_defaults(written)?;
        let verdict = self.review(&object, Change::Create).await;
        Ok((object, self.with_refusals(written, None, verdict)))
    }

    /// `object` is what a file would make of `old`.
    pub async fn update(&self, object: &Object, old: &Object) -> Verdict {
        self.with_refusals(object, Some(old), self.admit_update(object, old).await)
    }

    /// Puts first what the API server would refuse of a file. `old` is the object that it replaces.
    pub fn with_refusals(
        &self,
        object: &Object,
        old: Option<&Object>,
        mut verdict: Verdict,
    ) -> Verdict {
        // These are the Machine API's schemas, and its namespaces.
        if object.cluster_api().is_some() {
            return verdict;
        }
        let refusals = manifest::evaluate(object, old, &self.configured.namespaces);
        verdict.findings.splice(..0, self.engine.settled(object, refusals));
        verdict
    }

    async fn admit_update(&self, object: &Object, old: &Object) -> Verdict {
        let is_unasked = |field: &UncheckedField| field.unknown.cause == Cause::NotLoaded;
        let verdict = self.review(object, Change::Update { old }).await;
        if !verdict.unchecked.iter().any(is_unasked) {
            return verdict;
        }
        // An update that launches nothing is judged on cached facts, which a server has at hand.
        let asked = self.as_stored(object).await;
        let mut verdict = self.review(object, Change::Update { old }).await;
        verdict.unchecked.retain(|field| !is_unasked(field));
        verdict.unchecked.extend(asked.unchecked);
        verdict
    }

    /// What the quota has to say of the Machines that `object` is to launch next.
    pub async fn quota(&self, object: &Object, shortages: &Shortages) -> Verdict {
        if !quota::needs_room(object) {
            return Verdict::default();
        }
        let mut verdict = quota::room(self.engine, object, self.wait_limit).await;
        shortages.add_to(&mut verdict, object);
        self.add_uncovered(object, &mut verdict);
        verdict
    }

    pub async fn instance(&self, object: &Object, instances: &Instances<'_>) -> Verdict {
        let mut verdict = instances.verdict(object).await;
        self.add_uncovered(object, &mut verdict);
        verdict
    }

    /// What the cloud says when it tries the launches, unless `review` has a denial.
    pub async fn dry_run(&self, object: &Object, review: &Verdict) -> Verdict {
        self.engine.dry_run(object, review, self.wait_limit).await
    }

    pub async fn as_stored(&self, object: &Object) -> Verdict {
        self.review(object, Change::None).await
    }

    /// What would become of a launch, whatever the policies say.
    pub async fn forecast(&self, object: &Object) -> Verdict {
        let mut verdict = self.engine.forecast(object, Change::None, self.wait_limit).await;
        self.add_uncovered(object, &mut verdict);
        verdict
    }

    async fn review(&self, object: &Object, change: Change<'_>) -> Verdict {
        let request = Request { object, change, user: "" };
        let mut verdict = self.engine.review(request, self.wait_limit).await;
        let unread = self.configured.read_failures.iter();
        verdict.unchecked.extend(unread.map(|why| unchecked("spec", why.clone())));
        self.add_uncovered(object, &mut verdict);
        verdict
    }

    /// Says so if the object is of another provider, or of another cluster.
    fn add_uncovered(&self, object: &Object, verdict: &mut Verdict) {
        if let Some(why) = self.configured.mismatch(object) {
            let unasked =
                verdict.unchecked.iter_mut().filter(|it| it.unknown.cause == Cause::Offline);
            if unasked.map(|field| field.unknown = why.clone()).count() == 0 {
                let label = format!("metadata.labels[{}]", names::CLUSTER_LABEL);
                let field = match object.cluster_api() {
                    Some(_) => object.kind.provider_field(""),
                    None => object.kind.machine_field(&label),
                };
                verdict.unchecked.push(unchecked(&field, why));
            }
        }
        match object.cluster_api() {
            Some(_) => link_gaps::add(object, verdict),
            None => verdict.unchecked.extend(foreign_provider(object)),
        }
    }

    pub fn failures(&self, object: &Object, verdict: &Verdict) -> Vec<Failure> {
        self.failure_finder.iter().flat_map(|finder| finder.failures(object, verdict)).collect()
    }

    pub fn with_content(&self, object: &Object, raw: Value) -> Object {
        self.engine.linked(self.unlinked(object, raw))
    }

    pub fn unlinked(&self, object: &Object, raw: Value) -> Object {
        Object::new(object.kind, raw, &object.metadata.namespace, &self.engine.view().info())
    }

    /// Not counted as unchecked, or `--strict` could never pass without a cluster.
    pub fn skips_secrets(&self, object: &Object) -> bool {
        object.launches.iter().any(|launch| {
            let secret = self.engine.view().secret(&launch.account.secret);
            matches!(secret, Fact::Unknown(unknown) if unknown.cause == Cause::Offline)
        })
    }
}

/// The webhook passes other clouds in silence, but here silence would read as a clean result.
fn foreign_provider(object: &Object) -> Option<UncheckedField> {
    let reason = "its `kind` is not that of AWS or OpenStack (if it has none, pass --platform)";
    matches!(object.machine_api().dispatch, Dispatch::Unsupported).then(|| {
        unchecked(&object.kind.provider_field(""), Unknown::new(Cause::NotCovered, reason))
    })
}

/// What the command itself could not check, which belongs to no rule.
pub fn unchecked(field: &str, unknown: Unknown) -> UncheckedField {
    UncheckedField { rule: "".into(), field: field.to_owned(), unknown }
}
