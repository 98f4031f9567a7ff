//! Runs the jobs side by side, each shielded from the others.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use futures::FutureExt;
use futures::future::join_all;
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::time::MissedTickBehavior;

use crate::context::Context;
use crate::jobs::{Job, Skipped};

/// Each request has its own time-out. This frees a job from whatever else may never end.
const PASS_TIMEOUT: Duration = Duration::from_secs(30 * 60);

const SUCCESS: &str = "success";
const SKIPPED: &str = "skipped";
const FAILURE: &str = "failure";

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Runner {
    jobs: Vec<Box<dyn Job>>,
    passes: Family<Labels<2>, Counter>,
    last_success: Family<Labels<1>, Gauge>,
    last_duration: Family<Labels<1>, Gauge<f64, AtomicU64>>,
}

impl Runner {
    pub fn new(jobs: Vec<Box<dyn Job>>, registry: &mut Registry) -> Self {
        let (passes, last_success, last_duration) = Default::default();
        let runner = Self { jobs, passes, last_success, last_duration };
        registry.register("reconciler_passes", "Passes, by job and result", runner.passes.clone());
        registry.register(
            "reconciler_last_success_timestamp_seconds",
            "When a job last completed a pass without an error",
            runner.last_success.clone(),
        );
        registry.register(
            "reconciler_last_pass_duration_seconds",
            "How long a job's last pass took",
            runner.last_duration.clone(),
        );
        runner
    }

    /// Whether no job failed.
    pub async fn once(&self, cx: &Context) -> bool {
        let passes = self.jobs.iter().map(|job| self.pass(job.as_ref(), cx));
        join_all(passes).await.into_iter().all(|succeeded| succeeded)
    }

    /// Nothing is spawned, so dropping this future stops every job at once.
    pub async fn forever(&self, cx: &Context, interval: Duration) {
        join_all(self.jobs.iter().map(|job| self.repeat(job.as_ref(), cx, interval))).await;
    }

    async fn repeat(&self, job: &dyn Job, cx: &Context, interval: Duration) {
        let mut ticks = tokio::time::interval(interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks.tick().await;
        self.pass(job, cx).await;
        let passes = async {
            loop {
                tokio::select! {
                    _ = ticks.tick() => {}
                    () = job.due_early(cx) => {}
                }
                self.pass(job, cx).await;
            }
        };
        let follow = async {
            while AssertUnwindSafe(job.follow(cx)).catch_unwind().await.is_err() {
                tokio::time::sleep(interval).await;
            }
        };
        tokio::join!(passes, follow);
    }

    async fn pass(&self, job: &dyn Job, cx: &Context) -> bool {
        let (name, started) = (job.name(), Instant::now());
        let outcome =
            match cx.cluster.infrastructure_failure().filter(|_| job.needs_infrastructure()) {
                Some(failure) => Err(failure.into()),
                None => (tokio::time::timeout(PASS_TIMEOUT, shielded(job.pass(cx))).await)
                    .unwrap_or_else(|_| Err(anyhow!("the pass took too long"))),
            };
        // Prometheus keeps the label `job` for itself.
        let label = ("job_name", name);
        self.last_duration.get_or_create(&[label]).set(started.elapsed().as_secs_f64());
        let result = match outcome {
            Ok(()) => {
                self.last_success.get_or_create(&[label]).set(Timestamp::now().as_second());
                tracing::debug!(job = name, "pass done");
                SUCCESS
            }
            Err(reason) if reason.is::<Skipped>() => {
                tracing::info!(job = name, %reason, "pass skipped");
                SKIPPED
            }
            Err(error) => {
                tracing::error!(job = name, error = format!("{error:#}"), "pass failed");
                FAILURE
            }
        };
        for each in [SUCCESS, SKIPPED, FAILURE] {
            self.passes.get_or_create(&[label, ("result", each)]).inc_by((each == result).into());
        }
        result != FAILURE
    }
}

/// Turns a panic, which the panic hook has logged, into an error.
pub async fn shielded<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(anyhow!("panicked")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_an_error() {
        let outcome = shielded::<()>(async { std::panic::resume_unwind(Box::new(())) }).await;
        assert_eq!(outcome.map_err(|error| error.to_string()), Err("panicked".to_owned()));
    }
}
