//! What a job is.

use async_trait::async_trait;
use machineguard_operations::Context;

/// Ends a pass that had nothing to work on, which is neither a success nor a failure.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Skipped(pub String);

/// Ends a pass that could not look into some tenants' clouds. That is no failure of the job, and
/// has gauges of its own. But `--once` has no gauges, and must not report success.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Incomplete(String);

impl Incomplete {
    pub fn unless_empty(gaps: &[String]) -> anyhow::Result<()> {
        match gaps {
            [] => Ok(()),
            [gap] => Err(Self(gap.clone()).into()),
            [gap, others @ ..] => Err(Self(format!("{gap} (and {} more)", others.len())).into()),
        }
    }
}

/// The name is for logs, and the `job_name` label of metrics.
pub type NamedJob = (&'static str, Box<dyn Job>);

#[async_trait]
pub trait Job: Send + Sync {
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
