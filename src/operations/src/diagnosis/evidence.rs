//! Reads what a diagnosis needs from the cluster and the cloud.

use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::ListParams;
use kube::{Api, Client};
use machineguard_cluster::{resources, status_code};
use machineguard_engine::{self as engine, Engine, Patience};
use machineguard_model::facts::{self, Question, Unknown};
use machineguard_model::{Action, Finding, Object, Platform, aws, openstack};
use machineguard_rules::QUOTA_EXCEEDED;

use super::Stage;
use super::drain::{self, Obstacles};

const LOOK_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct Evidence {
    /// Whether the recorded instance exists; `None` if there is no record.
    pub instance: Option<Result<bool, Unknown>>,
    /// Why Nova holds the recorded server in its error state.
    pub server_fault: Option<String>,
    /// That one more such Machine would pass a quota.
    pub quota: Option<Finding>,
    /// What is certain to fail in the Machine's spec.
    pub faults: Vec<Finding>,
    /// `None` unless a drain is due.
    pub drain: Option<Result<Obstacles, String>>,
}

pub(super) async fn gather(
    client: &Client,
    engine: &Engine,
    machine: &Object,
    patience: Patience,
) -> Evidence {
    let mut evidence = Evidence::default();
    if let Some(id) = machine.instance_id() {
        evidence.instance = Some(instance_exists(engine, machine, id).await);
        if Stage::of(machine) == Some(Stage::Provisioning) {
            evidence.server_fault = server_fault(engine, machine, id).await;
        }
    } else if Stage::of(machine) != Some(Stage::Deleting) {
        let verdict = engine.forecast(machine, patience).await;
        evidence.faults = verdict.with_action(Action::Deny).cloned().collect();
        let findings = engine.forecast_as_new(machine, patience).await.findings;
        evidence.quota = findings.into_iter().find(|finding| finding.rule == QUOTA_EXCEEDED.id);
    }
    if let Some(node) = machine.node_to_drain().filter(|_| machine.is_deleting()) {
        evidence.drain = Some(obstacles(client, node).await.map_err(|error| {
            status_code(&error).map_or_else(
                || "the API server did not answer".to_owned(),
                |code| format!("the API server answered {code}"),
            )
        }));
    }
    evidence
}

/// Asks the Machine's cloud, past the cache. A terminated instance does not exist.
pub async fn instance_exists(engine: &Engine, machine: &Object, id: &str) -> Result<bool, Unknown> {
    match machine.dispatch.platform() {
        Some(Platform::Aws) => exists(engine, machine, aws::InstanceById(id.to_owned())).await,
        Some(Platform::OpenStack) => {
            exists(engine, machine, openstack::ServerById(id.to_owned())).await
        }
        None => Err(no_cloud()),
    }
}

async fn exists<Q: Question>(engine: &Engine, machine: &Object, asked: Q) -> Result<bool, Unknown> {
    let cloud = engine.cloud(&machine.launches.first().ok_or_else(no_cloud)?.account)?;
    let answer = tokio::time::timeout(LOOK_TIMEOUT, cloud.answer(&asked.into())).await;
    let late = |_| Unknown::new(facts::Cause::Timeout, "the cloud did not answer in time");
    Ok(answer.map_err(late)??.to::<Q>()?.is_some())
}

/// EC2 has no such state: an instance that cannot start is terminated.
async fn server_fault(engine: &Engine, machine: &Object, id: &str) -> Option<String> {
    let launch =
        machine.launches.first().filter(|it| it.account.platform == Platform::OpenStack)?;
    let cloud = engine.cloud(&launch.account).ok()?;
    let found = tokio::time::timeout(LOOK_TIMEOUT, cloud.compute()?.find(machine)).await.ok()?;
    match found.ok()?.into_iter().find(|server| server.id == id)?.stage {
        engine::Stage::Broken(fault) => Some(fault),
        _ => None,
    }
}

fn no_cloud() -> Unknown {
    Unknown::new(facts::Cause::NotCovered, "the providerSpec is not for AWS or OpenStack")
}

async fn obstacles(client: &Client, node: &str) -> kube::Result<Obstacles> {
    let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
    let pods: Vec<Pod> = resources::list(Api::all(client.clone()), on_node).try_collect().await?;
    let budgets: Vec<PodDisruptionBudget> =
        resources::list(Api::all(client.clone()), ListParams::default()).try_collect().await?;
    Ok(drain::obstacles(&pods, &budgets))
}
