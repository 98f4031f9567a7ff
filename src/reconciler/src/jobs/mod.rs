//! The jobs. A new one is registered in [`all`].

mod audit;
mod backfill;
mod diagnose;
pub mod hosted;
pub mod orphans;
mod policy_status;
mod replace;

use std::time::{Duration, Instant};

use async_trait::async_trait;
use machineguard_engine::WaitLimit;
use prometheus_client::registry::Registry;

use crate::args::Args;
use crate::context::Context;

/// How long one object waits for the cloud.
const CLOUD_TIMEOUT: Duration = Duration::from_secs(20);

/// Ends a pass that had nothing to work on, which is neither a success nor a failure.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Skipped(pub String);

#[async_trait]
pub trait Job: Send + Sync {
    /// For logs, and the `job_name` label of metrics.
    fn name(&self) -> &'static str;

    /// Whether a pass must fail at once while the Infrastructure cannot be read.
    fn needs_infrastructure(&self) -> bool {
        true
    }

    /// Runs every `--interval`, never twice at once, and may be dropped at any await. An error or a
    /// panic is logged and counted, and affects no other job and no later pass.
    async fn pass(&self, cx: &Context) -> anyhow::Result<()>;

    /// Returns when there is a reason not to wait for the interval to end.
    async fn due_early(&self, _cx: &Context) {
        std::future::pending().await
    }

    /// Reacts to changes between passes. Started after the first pass, and never with `--once`.
    async fn follow(&self, _cx: &Context) {}
}

pub fn all(args: &Args, registry: &mut Registry) -> Vec<Box<dyn Job>> {
    let mut jobs: Vec<Box<dyn Job>> = vec![
        Box::new(audit::Audit::new(args.reports, registry)),
        Box::new(diagnose::Diagnose::new(args.stuck_after, args.inspect_pods, registry)),
        Box::new(orphans::Orphans::new(&args.orphans, registry)),
        Box::new(hosted::Hosted::new(&args.hosted, args.orphans.orphan_max_deletions)),
        Box::new(policy_status::PolicyStatus::default()),
    ];
    if args.backfill {
        jobs.push(Box::new(backfill::Backfill));
    }
    if args.replace_failed_workers {
        let (stuck_after, pause) = (args.stuck_after, args.replace_pause);
        jobs.push(Box::new(replace::Replace { stuck_after, pause }));
    }
    jobs
}

/// For reviews that share their facts, none of which is older than this call.
fn facts_from_now() -> WaitLimit {
    WaitLimit::Batch { since: Instant::now(), timeout: CLOUD_TIMEOUT }
}
