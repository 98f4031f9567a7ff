//! Runs the jobs side by side, so that none can stop another.

use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use futures::FutureExt;
use futures::future::join_all;
use jiff::Timestamp;
use machineguard_operations::Context;
use machineguard_process::metrics::register;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::time::MissedTickBehavior;

use crate::failures::catch_panic;
use crate::job::{Incomplete, NamedJob, Skipped};

/// Each request has its own time-out. This frees a job from whatever else may never end.
const PASS_TIMEOUT: Duration = Duration::from_secs(30 * 60);

const SUCCESS: &str = "success";
const SKIPPED: &str = "skipped";
const FAILURE: &str = "failure";

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Runner {
    jobs: Vec<NamedJob>,
    passes: Family<Labels<2>, Counter>,
    last_success: Family<Labels<1>, Gauge>,
    last_duration: Family<Labels<1>, Gauge<f64, AtomicU64>>,
}

impl Runner {
    pub fn new(jobs: Vec<NamedJob>, registry: &mut Registry) -> Self {
        Self {
            jobs,
            passes: register(registry, "reconciler_passes", "Passes, by job and result"),
            last_success: register(
                registry,
                "reconciler_last_success_timestamp_seconds",
                "When a job last completed a pass without an error",
            ),
            last_duration: register(
                registry,
                "reconciler_last_pass_duration_seconds",
                "How long a job's last pass took",
            ),
        }
    }

    /// Whether no job failed or was incomplete.
    pub async fn once(&self, cx: &Context) -> bool {
        let passes = self.jobs.iter().map(|job| self.pass(job, cx));
        join_all(passes).await.into_iter().all(|succeeded| succeeded)
    }

    /// Nothing is spawned, so dropping this future stops every job at once.
    pub async fn forever(&self, cx: &Context, interval: Duration) {
        join_all(self.jobs.iter().map(|job| self.repeat(job, cx, interval))).await;
    }

    async fn repeat(&self, named @ (_, job): &NamedJob, cx: &Context, interval: Duration) {
        let mut ticks = tokio::time::interval(interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks.tick().await;
        self.pass(named, cx).await;
        let passes = async {
            loop {
                tokio::select! {
                    _ = ticks.tick() => {}
                    () = job.due_early(cx) => {}
                }
                self.pass(named, cx).await;
            }
        };
        let follow = async {
            while catch_panic(job.follow(cx).map(Ok)).await.is_err() {
                tokio::time::sleep(interval).await;
            }
        };
        tokio::join!(passes, follow);
    }

    async fn pass(&self, &(name, ref job): &NamedJob, cx: &Context) -> bool {
        let started = Instant::now();
        let outcome =
            match cx.cluster.infrastructure_failure().filter(|_| job.needs_infrastructure()) {
                Some(failure) => Err(failure.into()),
                None => (tokio::time::timeout(PASS_TIMEOUT, catch_panic(job.pass(cx))).await)
                    .unwrap_or_else(|_| Err(anyhow!("the pass took too long"))),
            };
        // Prometheus keeps the label `job` for itself.
        let label = ("job_name", name);
        self.last_duration.get_or_create(&[label]).set(started.elapsed().as_secs_f64());
        let gaps = outcome.as_ref().err().and_then(anyhow::Error::downcast_ref::<Incomplete>);
        let is_whole =
            gaps.inspect(|gaps| tracing::warn!(job = name, %gaps, "pass incomplete")).is_none();
        let result = match if is_whole { outcome } else { Ok(()) } {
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
        result != FAILURE && is_whole
    }
}
