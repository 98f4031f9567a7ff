//! What a spec refers to by name alone: zones and key pairs.

use machineguard_model::facts::Unknown;
use serde::Deserialize;

use crate::session::{Request, Service, Session};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Zone {
    zone_name: String,
    zone_state: ZoneState,
}

#[derive(Deserialize)]
struct ZoneState {
    available: bool,
}

#[derive(Deserialize)]
struct ListedPair {
    keypair: KeyPair,
}

#[derive(Deserialize)]
struct KeyPair {
    name: String,
}

/// Raw: the `openstack` crate has no call for zones.
pub async fn zones(session: &Session, service: Service) -> Result<Vec<String>, Unknown> {
    let request = Request::get(service, &["os-availability-zone"]);
    let zones: Vec<Zone> = session.list(&request, "availabilityZoneInfo").await?;
    let available = zones.into_iter().filter(|zone| zone.zone_state.available);
    Ok(available.map(|zone| zone.zone_name).collect())
}

/// One reply has them all, since Nova pages key pairs only from microversion 2.35.
pub async fn key_pairs(session: &Session) -> Result<Vec<String>, Unknown> {
    let pairs = session.typed(Service::Nova, "key pairs", |cloud| cloud.find_keypairs().all());
    if let Some(pairs) = pairs.await? {
        return Ok(pairs.iter().map(|pair| pair.name().clone()).collect());
    }
    let request = Request::get(Service::Nova, &["os-keypairs"]);
    let pairs: Vec<ListedPair> = session.list(&request, "keypairs").await?;
    Ok(pairs.into_iter().map(|listed| listed.keypair.name).collect())
}
