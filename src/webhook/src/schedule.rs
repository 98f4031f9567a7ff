//! Decides where a review runs, so that costly ones delay only each other, and bounds the memory
//! of those that wait.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::poll;
use machineguard_engine::policy::{Requester, TIME_FOR_EXPRESSIONS};
use machineguard_engine::{Change, Engine, Request, Verdict, WaitLimit, only_removes};
use machineguard_model::Object;
use machineguard_model::memory::{Budget, Share, WAITING_REVIEWS, object_footprint};
use machineguard_model::tenancy::{FairBudget, FairShare};
use tokio::time::timeout_at;

use crate::WorkerThread;
use crate::error::RequestError;

/// Ordinary expressions take microseconds.
const FIRST_TRY: Duration = Duration::from_millis(4);
/// For an urgent review. No expression can deny it, so it gets no second try.
const ONLY_TRY: Duration = Duration::from_millis(50);
/// How long an urgent review waits for its thread.
const URGENT_WAIT: Duration = Duration::from_millis(250);

pub(crate) struct Scheduler {
    /// For large bodies, and the first try of any expressions.
    pub slow: WorkerThread,
    /// For reviews whose expressions did not finish in their first try.
    pub costly: WorkerThread,
    waiting: Budget,
    /// Their part of `waiting`, by namespace.
    tenants_waiting: FairBudget,
}

pub(crate) struct Review {
    pub engine: Arc<Engine>,
    pub object: Object,
    pub old: Option<Object>,
    pub deletes: bool,
    pub user: String,
    pub requester: Arc<Requester>,
    /// For the cloud.
    pub deadline: Instant,
}

impl Scheduler {
    pub fn start() -> io::Result<Self> {
        let (slow, costly) =
            (WorkerThread::start("slow-reviews")?, WorkerThread::start("costly-reviews")?);
        // The smaller part of the whole, so that the Machine API's reviews always find room.
        let tenants_waiting = FairBudget::new(WAITING_REVIEWS.large);
        Ok(Self { slow, costly, waiting: Budget::new(WAITING_REVIEWS), tenants_waiting })
    }

    /// Its futures are boxed, since each of its callers would copy them whole.
    pub async fn run(&self, review: &Arc<Review>) -> Result<Verdict, RequestError> {
        if review.deletes || !review.engine.runs_expressions(&review.object) {
            let run = Box::pin(review.run(TIME_FOR_EXPRESSIONS));
            return Ok(self.wait_as(review, run).await?.0);
        }
        Box::pin(self.run_with_expressions(review)).await
    }

    async fn run_with_expressions(&self, review: &Arc<Review>) -> Result<Verdict, RequestError> {
        let is_urgent = review.is_urgent();
        let Some(_shares) = self.shares(review) else {
            let (verdict, finished) = self.wait_for(review.run(FIRST_TRY), || usize::MAX).await?;
            return (finished || is_urgent).then_some(verdict).ok_or(RequestError::Busy);
        };
        let run_on = |thread: &WorkerThread, time, until: Instant| {
            let review = Arc::clone(review);
            timeout_at(until.into(), thread.run(async move { review.run(time).await }))
        };
        let end = review.deadline + TIME_FOR_EXPRESSIONS;
        let (time, until) =
            if is_urgent { (ONLY_TRY, Instant::now() + URGENT_WAIT) } else { (FIRST_TRY, end) };
        let (verdict, finished) = match run_on(&self.slow, time, until).await {
            Ok(outcome) => outcome?,
            // An urgent review never waits for the cloud, and it is too late for any other to.
            Err(_) => return Ok(review.run(FIRST_TRY).await.0),
        };
        if finished || is_urgent {
            return Ok(verdict);
        }
        match run_on(&self.costly, TIME_FOR_EXPRESSIONS, end).await {
            Ok(outcome) => Ok(outcome?.0),
            Err(_) => Ok(verdict),
        }
    }

    pub async fn wait_for<T>(
        &self,
        work: impl Future<Output = T>,
        footprint: impl FnOnce() -> usize,
    ) -> Result<T, RequestError> {
        wait_with(work, || self.waiting.take(footprint())).await
    }

    /// Charges the wait to the review's tenant, if it has one.
    pub async fn wait_as<T>(
        &self,
        review: &Review,
        work: impl Future<Output = T>,
    ) -> Result<T, RequestError> {
        wait_with(work, || self.shares(review)).await
    }

    fn shares(&self, review: &Review) -> Option<(Share, Option<FairShare>)> {
        let (bytes, object) = (review.footprint(), &review.object);
        let of_tenant = match object.cluster_api() {
            Some(_) => Some(self.tenants_waiting.take(&object.metadata.namespace, bytes)?),
            None => None,
        };
        Some((self.waiting.take(bytes)?, of_tenant))
    }
}

/// Work that ends at once takes no share of a budget, and so is never refused.
async fn wait_with<T, Shares>(
    work: impl Future<Output = T>,
    take: impl FnOnce() -> Option<Shares>,
) -> Result<T, RequestError> {
    let mut work = pin!(work);
    if let Poll::Ready(done) = poll!(&mut work) {
        return Ok(done);
    }
    let _shares = take().ok_or(RequestError::Busy)?;
    Ok(work.await)
}

impl Review {
    pub fn only_removes(&self) -> bool {
        self.deletes || self.old.as_ref().is_some_and(|old| only_removes(&self.object, old))
    }

    /// A removal, or a controller's write.
    fn is_urgent(&self) -> bool {
        self.only_removes() || self.engine.is_controller(&self.user, &self.object)
    }

    fn footprint(&self) -> usize {
        let objects = self.old.iter().chain([&self.object]);
        objects.map(object_footprint).sum::<usize>() + self.requester.footprint()
    }

    /// The verdict, and whether every expression finished within `time`.
    async fn run(&self, time: Duration) -> (Verdict, bool) {
        let change = match &self.old {
            Some(old) => Change::Update { old },
            None if self.deletes => Change::Delete,
            None => Change::Create,
        };
        let request = Request { object: &self.object, change, user: &self.user };
        let wait_limit = WaitLimit::Admission { deadline: self.deadline };
        self.engine.review_briefly(request, &self.requester, wait_limit, time).await
    }
}

#[cfg(test)]
mod tests {
    use machineguard_engine::{Clouds, FixedCluster, Settings};
    use machineguard_model::{ClusterInfo, Kind};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_tenant_whose_reviews_all_wait_leaves_room_for_the_others() {
        let view = Arc::new(FixedCluster::default());
        let engine = Arc::new(Engine::new(view, Clouds::Offline, Settings::default()));
        let review = |kind, namespace| Review {
            engine: Arc::clone(&engine),
            object: Object::new(
                kind,
                json!({"x": "x".repeat(50_000)}),
                namespace,
                &ClusterInfo::default(),
            ),
            old: None,
            deletes: false,
            user: String::new(),
            requester: Arc::new(Requester { uid: None, groups: None, extra: None, dry_run: false }),
            deadline: Instant::now(),
        };
        let (scheduler, hung) = (Scheduler::start().unwrap(), review(Kind::NodePool, "hung"));
        let waiting = Vec::from_iter(std::iter::from_fn(|| scheduler.shares(&hung)));
        assert!(waiting.len() > 50, "{}", waiting.len());
        assert!(scheduler.shares(&review(Kind::NodePool, "other")).is_some());
        assert!(scheduler.shares(&review(Kind::MachineSet, "hung")).is_some());
    }
}
