//! Takes objects through the steps of admission: defaults first, then the rules.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use machineguard_engine::{Change, Engine, Gap, Patience, Request, Verdict};
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::{Dispatch, Kind, Object};
use machineguard_rules::{QUOTA_EXCEEDED, defaults};
use serde_json::Value;

use super::failures::{Failure, FailureFinder};
use super::progress::Progress;
use crate::setup::Judge;

const CONCURRENT_REVIEWS: usize = 16;
/// How long one review waits for the cloud.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Its reviews share their facts.
pub struct Reviewer<'a> {
    engine: &'a Engine,
    /// `None` if the cloud is not meant to be asked.
    failure_finder: Option<FailureFinder<'a>>,
    blind_spots: &'a [Unknown],
    progress: &'a Progress,
    begun: Cell<usize>,
    patience: Patience,
}

impl<'a> Reviewer<'a> {
    pub fn new(judge: &'a Judge, progress: &'a Progress) -> Self {
        let patience = Patience::Batch { since: Instant::now(), timeout: TIMEOUT };
        let (engine, blind_spots) = (&judge.engine, &judge.blind_spots);
        let failure_finder = judge.asks_as.map(|ambient| FailureFinder::new(engine, ambient));
        Self { engine, failure_finder, blind_spots, progress, begun: Cell::new(0), patience }
    }

    /// One result per item, in their order.
    pub async fn each<'i, T, F: Future>(
        &self,
        items: &'i [T],
        review: impl Fn(&'i T) -> F,
    ) -> Vec<F::Output> {
        let reviews = items.iter().map(|item| {
            self.begun.set(self.begun.get() + 1);
            self.progress.show(&format!("Checking object {}", self.begun.get()));
            review(item)
        });
        stream::iter(reviews).buffered(CONCURRENT_REVIEWS).collect().await
    }

    /// The object with its defaults, and the verdict on that.
    pub async fn create(&self, written: &Object) -> anyhow::Result<(Object, Verdict)> {
        // The review repeats this step's findings.
        let (patch, _) = self.engine.mutate(written, "");
        let object = self.with_content(written, defaults::applied(written, &patch)?);
        let verdict = self.review(&object, Change::Create).await;
        Ok((object, verdict))
    }

    pub async fn update(&self, object: &Object, old: &Object) -> Verdict {
        let is_unasked = |gap: &Gap| gap.unknown.cause == Cause::NotLoaded;
        let verdict = self.review(object, Change::Update { old }).await;
        if !verdict.gaps.iter().any(is_unasked) {
            return verdict;
        }
        // An update that launches nothing is judged on cached facts, which a server has at hand.
        let asked = self.at_rest(object).await;
        let mut verdict = self.review(object, Change::Update { old }).await;
        verdict.gaps.retain(|gap| !is_unasked(gap));
        verdict.gaps.extend(asked.gaps);
        verdict
    }

    /// What the cloud's quota has to say of one more Machine like `object`'s.
    pub async fn one_more(&self, object: &Object) -> Verdict {
        let mut verdict = if object.kind == Kind::Machine {
            self.review(object, Change::Create).await
        } else {
            let more = i32::try_from(object.wanted_machines() + 1).unwrap_or(i32::MAX);
            self.update(&object.scaled_to(more), object).await
        };
        verdict.findings.retain(|finding| finding.rule == QUOTA_EXCEEDED.id);
        verdict.gaps.retain(|gap| gap.rule == QUOTA_EXCEEDED.id);
        verdict
    }

    pub async fn at_rest(&self, object: &Object) -> Verdict {
        self.review(object, Change::None).await
    }

    /// What would become of a launch, whatever the policies say.
    pub async fn forecast(&self, object: &Object) -> Verdict {
        let mut verdict = self.engine.forecast(object, self.patience).await;
        verdict.gaps.extend(foreign_provider(object));
        verdict
    }

    async fn review(&self, object: &Object, change: Change<'_>) -> Verdict {
        let request = Request { object, change, user: "" };
        let mut verdict = self.engine.review(request, self.patience).await;
        verdict.gaps.extend(self.blind_spots.iter().map(|why| Gap {
            rule: "".into(),
            field: "spec".to_owned(),
            unknown: why.clone(),
        }));
        verdict.gaps.extend(foreign_provider(object));
        verdict
    }

    pub fn failures(&self, object: &Object, verdict: &Verdict) -> Vec<Failure> {
        self.failure_finder.iter().flat_map(|finder| finder.failures(object, verdict)).collect()
    }

    pub fn with_content(&self, object: &Object, raw: Value) -> Object {
        Object::new(object.kind, raw, &object.metadata.namespace, &self.engine.view().info())
    }

    /// Not one of the gaps, or `--strict` could never pass without a cluster.
    pub fn skips_secrets(&self, object: &Object) -> bool {
        object.launches.iter().any(|launch| {
            let secret = self.engine.view().secret(&launch.account.secret);
            matches!(secret, Fact::Unknown(unknown) if unknown.cause == Cause::Offline)
        })
    }
}

/// The webhook passes other clouds in silence, but here silence would read as a clean result.
fn foreign_provider(object: &Object) -> Option<Gap> {
    let reason = "its `kind` is not that of AWS or OpenStack (if it has none, pass --platform)";
    matches!(object.dispatch, Dispatch::Unsupported).then(|| Gap {
        rule: "".into(),
        field: object.kind.provider_field(""),
        unknown: Unknown::new(Cause::NotCovered, reason),
    })
}
