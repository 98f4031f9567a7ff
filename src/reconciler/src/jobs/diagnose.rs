//! Says in an Event what holds a stuck Machine.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use machineguard_model::{Kind, Object};
use machineguard_operations::Context;
use machineguard_operations::age::is_overdue;
use machineguard_operations::diagnosis::{Diagnoser, Stage};
use machineguard_process::metrics::register;
use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::job::Job;
use crate::visit;

const TOPIC: &str = "diagnosis";
const STAGES: [Stage; 3] = [Stage::Provisioning, Stage::Failed, Stage::Deleting];

pub struct Diagnose {
    stuck_after: Duration,
    inspect_pods: bool,
    stuck: Family<[(&'static str, &'static str); 1], Gauge>,
}

impl Diagnose {
    pub fn new(stuck_after: Duration, inspect_pods: bool, registry: &mut Registry) -> Self {
        let stuck = register(registry, "stuck_machines", "Machines that are stuck, by reason");
        Self { stuck_after, inspect_pods, stuck }
    }

    fn stuck_in(&self, machine: &Object) -> Option<Stage> {
        let overdue = is_overdue(machine, self.stuck_after, Timestamp::now());
        Stage::of(machine)
            .filter(|stage| (overdue || *stage == Stage::Failed) && !machine.is_paused())
    }
}

#[async_trait]
impl Job for Diagnose {
    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let diagnoser = Diagnoser::new(&cx.client, &cx.engine, Timestamp::now())
            .inspecting_pods(self.inspect_pods);
        let counts = Mutex::new(HashMap::<_, i64>::new());
        let outcome = visit::each_object(cx, Kind::Machine, |machine| {
            let stage = self.stuck_in(&machine);
            if let Some(stage) = stage {
                *counts.lock().entry(reason(stage)).or_default() += 1;
            }
            report(cx, machine, stage, &diagnoser)
        })
        .await;
        let counts = counts.into_inner();
        for reason in STAGES.map(reason) {
            let gauge = self.stuck.get_or_create(&[("reason", reason)]);
            let count = counts.get(reason).copied().unwrap_or_default();
            // A pass that failed may not have seen them all.
            gauge.set(if outcome.is_ok() { count } else { count.max(gauge.get()) });
        }
        outcome
    }
}

fn reason(stage: Stage) -> &'static str {
    match stage {
        Stage::Provisioning => "StuckProvisioning",
        Stage::Failed => "MachineFailed",
        Stage::Deleting => "StuckDeleting",
    }
}

async fn report(
    cx: &Context,
    machine: Object,
    stuck_in: Option<Stage>,
    diagnoser: &Diagnoser<'_>,
) -> anyhow::Result<()> {
    let events = cx.events_of(&machine, TOPIC);
    if let Some(stage) = stuck_in {
        let causes = diagnoser.diagnose(&machine).await;
        let causes: String =
            causes.iter().map(|cause| format!(" {}", cause.stable_text(&machine))).collect();
        events.warn(reason(stage), &format!("The Machine {stage}.{causes}")).await?;
    } else if Stage::of(&machine).is_none() {
        events.resolve("NoLongerStuck", "The Machine is running.").await?;
    }
    Ok(())
}
