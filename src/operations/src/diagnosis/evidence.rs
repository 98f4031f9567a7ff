//! Reads what a diagnosis needs from the cluster and the cloud.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use machineguard_cloud::{self as cloud, Cloud, Instance};
use machineguard_cluster::status_code;
use machineguard_engine::Engine;
use machineguard_model::facts::{self, Question, Unknown};
use machineguard_model::{Action, Finding, Object, Platform, aws, openstack};
use machineguard_rules::QUOTA_EXCEEDED;

use super::drain::{self, Obstacles};
use super::{Diagnoser, InstanceRecords, Shared, Stage, confirm_absence};

const LOOK_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct Evidence {
    /// Whether the recorded instance exists; `None` if there is no record.
    pub instance: Option<Result<bool, Unknown>>,
    /// `None` if no other Machine of the namespace records that instance.
    pub shared: Option<Result<Shared, String>>,
    /// Why Nova holds the recorded server in its error state.
    pub server_fault: Option<String>,
    /// That one more such Machine would pass a quota.
    pub quota: Option<Finding>,
    /// What is certain to fail in the Machine's spec.
    pub faults: Vec<Finding>,
    /// `None` unless a drain is due.
    pub drain: Option<Result<Obstacles, String>>,
}

impl Diagnoser<'_> {
    pub(super) async fn gather(&self, machine: &Object) -> Evidence {
        let (engine, mut evidence) = (self.engine, Evidence::default());
        if let Some(id) = machine.instance_id() {
            evidence.instance = Some(instance_exists(engine, machine, id).await);
            evidence.shared = self.shared(machine, id).await.transpose();
            if Stage::of(machine) == Some(Stage::Provisioning) {
                evidence.server_fault = server_fault(engine, machine, id).await;
            }
        } else if Stage::of(machine) != Some(Stage::Deleting) {
            let verdict = engine.forecast(machine, self.wait_limit).await;
            evidence.faults = verdict.with_action(Action::Deny).cloned().collect();
            let findings = engine.forecast_as_new(machine, self.wait_limit).await.findings;
            evidence.quota = findings.into_iter().find(|finding| finding.rule == QUOTA_EXCEEDED.id);
        }
        if let Some(node) = machine.node_to_drain().filter(|_| machine.is_deleting()) {
            evidence.drain = Some(if self.inspect_pods {
                drain::obstacles(self.client, node).await.map_err(refusal)
            } else {
                Err("--inspect-pods is false; run `machineguard why`".to_owned())
            });
        }
        evidence
    }

    async fn shared(&self, machine: &Object, id: &str) -> Result<Option<Shared>, String> {
        let namespace = &machine.metadata.namespace;
        let listing = {
            let mut listings = self.records.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(listings.entry(namespace.clone()).or_default())
        };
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

/// Asks the Machine's cloud, past the cache. A terminated instance does not exist.
pub async fn instance_exists(engine: &Engine, machine: &Object, id: &str) -> Result<bool, Unknown> {
    let cloud = cloud_of(engine, machine)?;
    let look = async {
        let found = match machine.view.dispatch.platform().ok_or_else(no_cloud)? {
            Platform::Aws => exists(&*cloud, aws::InstanceById(id.to_owned())).await?,
            Platform::OpenStack => exists(&*cloud, openstack::ServerById(id.to_owned())).await?,
        };
        if !found && let Some(compute) = cloud.compute() {
            confirm_absence(compute, machine).await?;
        }
        Ok(found)
    };
    let late = |_| Unknown::new(facts::Cause::Timeout, "the cloud did not answer in time");
    tokio::time::timeout(LOOK_TIMEOUT, look).await.map_err(late)?
}

async fn exists<Q: Question>(cloud: &dyn Cloud, asked: Q) -> Result<bool, Unknown> {
    Ok(cloud.answer(&asked.into()).await?.to::<Q>()?.is_some())
}

/// EC2 has no such state: an instance that cannot start is terminated.
async fn server_fault(engine: &Engine, machine: &Object, id: &str) -> Option<String> {
    machine.view.dispatch.platform().filter(|platform| *platform == Platform::OpenStack)?;
    match find(engine, machine, id).await?.stage {
        cloud::Stage::Broken(fault) => Some(fault),
        _ => None,
    }
}

/// For details only: a failure to reach the cloud is reported by [`instance_exists`].
async fn find(engine: &Engine, machine: &Object, id: &str) -> Option<Instance> {
    let cloud = cloud_of(engine, machine).ok()?;
    let found = tokio::time::timeout(LOOK_TIMEOUT, cloud.compute()?.find(machine)).await.ok()?;
    found.ok()?.into_iter().find(|instance| instance.id == id)
}

fn cloud_of(engine: &Engine, machine: &Object) -> Result<Arc<dyn Cloud>, Unknown> {
    engine.cloud(&machine.view.launches.first().ok_or_else(no_cloud)?.account)
}

fn no_cloud() -> Unknown {
    Unknown::new(facts::Cause::NotCovered, "the providerSpec is not for AWS or OpenStack")
}

fn refusal(error: kube::Error) -> String {
    status_code(&error).map_or_else(
        || "the API server did not answer".to_owned(),
        |code| format!("the API server answered {code}"),
    )
}
