//! Asks a Machine's cloud about its instance, past the cache.

use std::sync::Arc;
use std::time::Duration;

use machineguard_cloud::{Cloud, Instance};
use machineguard_engine::Engine;
use machineguard_model::facts::{Cause, Question, Unknown};
use machineguard_model::{Object, Platform, aws, openstack};

use super::location::confirm_absence;
use crate::CLOUD_TIMEOUT;

/// A terminated instance does not exist.
pub async fn instance_exists(engine: &Engine, machine: &Object, id: &str) -> Result<bool, Unknown> {
    let cloud = cloud_of(engine, machine)?;
    let lookup = async {
        let found = match machine.view.dispatch.platform().ok_or_else(no_cloud)? {
            Platform::Aws => exists(&*cloud, aws::InstanceById(id.to_owned())).await?,
            Platform::OpenStack => exists(&*cloud, openstack::ServerById(id.to_owned())).await?,
        };
        if !found && let Some(compute) = cloud.compute() {
            confirm_absence(compute, machine).await?;
        }
        Ok(found)
    };
    in_time(CLOUD_TIMEOUT, lookup).await?
}

pub async fn in_time<T>(limit: Duration, call: impl Future<Output = T>) -> Result<T, Unknown> {
    let answer = tokio::time::timeout(limit, call).await;
    answer.map_err(|_| Unknown::new(Cause::Timeout, "the cloud did not answer in time"))
}

async fn exists<Q: Question>(cloud: &dyn Cloud, asked: Q) -> Result<bool, Unknown> {
    Ok(cloud.answer(&asked.into()).await?.to::<Q>()?.is_some())
}

/// For details only: a failure to reach the cloud is reported with the instance's state.
pub async fn find(engine: &Engine, machine: &Object, id: &str) -> Option<Instance> {
    let cloud = cloud_of(engine, machine).ok()?;
    let found = in_time(CLOUD_TIMEOUT, cloud.compute()?.find(machine)).await.ok()?;
    found.ok()?.into_iter().find(|instance| instance.id == id)
}

fn cloud_of(engine: &Engine, machine: &Object) -> Result<Arc<dyn Cloud>, Unknown> {
    engine.cloud(&machine.view.launches.first().ok_or_else(no_cloud)?.account)
}

fn no_cloud() -> Unknown {
    Unknown::new(Cause::NotCovered, "the providerSpec is not for AWS or OpenStack")
}
