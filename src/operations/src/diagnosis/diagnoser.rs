//! Reads what a diagnosis needs from the cluster and the cloud.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use kube::Client;
use machineguard_cluster::status_code;
use machineguard_engine::{Change, Engine, WaitLimit};
use machineguard_model::{Action, Object};
use machineguard_rules::QUOTA_EXCEEDED;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::Cause;
use super::causes::{self, Evidence};
use super::drain;
use super::instance::{find, instance_exists, server_fault};
use super::records::{InstanceRecords, SharedInstance};
use super::stage::Stage;
use crate::facts_from_now;
use crate::replace::Kubectl;

type RecordListing = OnceCell<Result<InstanceRecords, String>>;

/// Reads the cluster and the cloud, and changes neither. Its diagnoses share what they read.
pub struct Diagnoser<'a> {
    client: &'a Client,
    engine: &'a Engine,
    wait_limit: WaitLimit,
    pub now: Timestamp,
    pub kubectl: Kubectl,
    inspect_pods: bool,
    /// By namespace.
    records: Mutex<HashMap<String, Arc<RecordListing>>>,
}

impl<'a> Diagnoser<'a> {
    /// Ages count up to `now`.
    pub fn new(client: &'a Client, engine: &'a Engine, now: Timestamp) -> Self {
        let (wait_limit, kubectl) = (facts_from_now(), Kubectl::default());
        Self {
            client,
            engine,
            wait_limit,
            now,
            kubectl,
            inspect_pods: true,
            records: Mutex::default(),
        }
    }

    /// So that each next command is for the cluster that was examined.
    #[must_use]
    pub fn advising(self, kubectl: Kubectl) -> Self {
        Self { kubectl, ..self }
    }

    /// Without pods and their budgets, a drain is explained only by what the controller recorded.
    #[must_use]
    pub fn inspecting_pods(self, inspect_pods: bool) -> Self {
        Self { inspect_pods, ..self }
    }

    /// What cannot be read is listed as such.
    pub async fn diagnose(&self, machine: &Object) -> Vec<Cause> {
        let (engine, mut evidence) = (self.engine, Evidence::default());
        if let Some(id) = machine.instance_id() {
            evidence.instance = Some(instance_exists(engine, machine, id).await);
            evidence.shared = self.shared(machine, id).await.transpose();
            if Stage::of(machine) == Some(Stage::Provisioning) {
                evidence.server_fault = server_fault(engine, machine, id).await;
            }
        } else if Stage::of(machine) != Some(Stage::Deleting) {
            let verdict = engine.forecast(machine, Change::None, self.wait_limit).await;
            evidence.faults = verdict.with_action(Action::Deny).cloned().collect();
            let findings = engine.forecast(machine, Change::Create, self.wait_limit).await.findings;
            evidence.quota = findings.into_iter().find(|finding| finding.rule == QUOTA_EXCEEDED.id);
        }
        if let Some(node) = machine.node_to_drain().filter(|_| machine.is_deleting()) {
            evidence.drain = Some(if self.inspect_pods {
                drain::blockers(self.client, node).await.map_err(refusal)
            } else {
                Err("--inspect-pods is false; run `machineguard why`".to_owned())
            });
        }
        causes::of(machine, &evidence)
    }

    async fn shared(&self, machine: &Object, id: &str) -> Result<Option<SharedInstance>, String> {
        let namespace = &machine.metadata.namespace;
        let listing = Arc::clone(self.records.lock().entry(namespace.clone()).or_default());
        let read =
            async { InstanceRecords::read(self.client, Some(namespace)).await.map_err(refusal) };
        let records = listing.get_or_init(|| read).await.as_ref().map_err(String::clone)?;
        if !records.is_shared(machine, id) {
            return Ok(None);
        }
        let instance = find(self.engine, machine, id).await;
        Ok(records.shared(machine, id, instance.as_ref().map(|instance| &*instance.name)))
    }
}

fn refusal(error: kube::Error) -> String {
    status_code(&error).map_or_else(
        || "the API server did not answer".to_owned(),
        |code| format!("the API server answered {code}"),
    )
}
