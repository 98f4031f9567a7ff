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
use crate::jobs::Job;

/// Frees a job from a request that is never answered.
const PASS_TIMEOUT: Duration = Duration::from_secs(30 * 60);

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

    /// Whether every job succeeded.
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
        let outcome = tokio::time::timeout(PASS_TIMEOUT, shielded(job.pass(cx))).await;
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("the pass took too long")));
        // Prometheus keeps the label `job` for itself.
        let label = ("job_name", name);
        self.last_duration.get_or_create(&[label]).set(started.elapsed().as_secs_f64());
        for (result, counts) in [("success", outcome.is_ok()), ("failure", outcome.is_err())] {
            self.passes.get_or_create(&[label, ("result", result)]).inc_by(counts.into());
        }
        match &outcome {
            Ok(()) => {
                self.last_success.get_or_create(&[label]).set(Timestamp::now().as_second());
                tracing::debug!(job = name, "pass done");
            }
            Err(error) => tracing::error!(job = name, error = format!("{error:#}"), "pass failed"),
        }
        outcome.is_ok()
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
