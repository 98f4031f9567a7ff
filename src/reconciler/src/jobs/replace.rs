//! Deletes a worker that will never run, so that its MachineSet makes another.

use std::time::Duration;

use async_trait::async_trait;
use machineguard_operations::Context;
use machineguard_operations::failed_workers::{candidates, confirm, delete, was_replaced_within};

use crate::failures::Failures;
use crate::job::Job;

pub struct Replace {
    pub stuck_after: Duration,
    /// The least time between two deletions in a namespace.
    pub pause: Duration,
}

#[async_trait]
impl Job for Replace {
    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let mut failures = Failures::default();
        for namespace in &cx.namespaces {
            failures.add(self.replace_one(cx, namespace).await);
        }
        failures.into_result()
    }
}

impl Replace {
    async fn replace_one(&self, cx: &Context, namespace: &str) -> anyhow::Result<()> {
        if was_replaced_within(cx, namespace, self.pause).await? {
            return Ok(());
        }
        let mut failures = Failures::default();
        for name in candidates(cx, namespace, self.stuck_after).await? {
            match confirm(cx, namespace, &name, self.stuck_after).await {
                Ok(Some((machine, set))) => {
                    failures.add(delete(cx, &machine, &set).await);
                    break;
                }
                outcome => failures.add(outcome.map(drop)),
            }
        }
        failures.into_result()
    }
}
