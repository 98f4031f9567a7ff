//! Asks a Machine's cloud about its instance, past the cache.

use machineguard_cloud::Instance;
use machineguard_engine::Engine;
use machineguard_model::Object;

use crate::{CLOUD_TIMEOUT, in_time};

/// For details only: a failure to reach the cloud is reported with the instance's state.
pub async fn find(engine: &Engine, machine: &Object, id: &str) -> Option<Instance> {
    let cloud = engine.cloud(&machine.launches.first()?.account).ok()?;
    let found = in_time(CLOUD_TIMEOUT, cloud.compute()?.find(machine)).await.ok()?;
    found.ok()?.into_iter().find(|instance| instance.id == id)
}
