//! The project's limits in Nova and Cinder, and how much of them is used.

use machineguard_model::facts::Unknown;
use machineguard_model::openstack::{ComputeLimits, Usage, VolumeLimits};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::session::{Request, Service, Session};

#[derive(Deserialize)]
struct Limits<T> {
    absolute: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Compute {
    max_total_instances: i64,
    total_instances_used: i64,
    max_total_cores: i64,
    total_cores_used: i64,
    #[serde(rename = "maxTotalRAMSize")]
    max_total_ram: i64,
    #[serde(rename = "totalRAMUsed")]
    total_ram_used: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    max_total_volumes: i64,
    total_volumes_used: i64,
    max_total_volume_gigabytes: i64,
    total_gigabytes_used: i64,
}

pub async fn compute(session: &Session) -> Result<ComputeLimits, Unknown> {
    let limits: Compute = absolute(session, Service::Nova).await?;
    Ok(ComputeLimits {
        instances: Usage { used: limits.total_instances_used, limit: limits.max_total_instances },
        cores: Usage { used: limits.total_cores_used, limit: limits.max_total_cores },
        ram_mib: Usage { used: limits.total_ram_used, limit: limits.max_total_ram },
    })
}

pub async fn volume(session: &Session) -> Result<VolumeLimits, Unknown> {
    let limits: Volume = absolute(session, Service::Cinder).await?;
    Ok(VolumeLimits {
        volumes: Usage { used: limits.total_volumes_used, limit: limits.max_total_volumes },
        size_gib: Usage {
            used: limits.total_gigabytes_used,
            limit: limits.max_total_volume_gigabytes,
        },
    })
}

/// Raw: the `openstack` crate has no call for limits.
async fn absolute<T: DeserializeOwned>(session: &Session, service: Service) -> Result<T, Unknown> {
    let limits: Limits<T> = session.fetch(&Request::get(service, &["limits"]), "limits").await?;
    Ok(limits.absolute)
}
