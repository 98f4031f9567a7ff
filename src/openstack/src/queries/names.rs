//! What a spec refers to by name or id alone: zones, volume types, key pairs and server groups.

use machineguard_model::facts::Unknown;
use machineguard_model::openstack::Named;
use serde::Deserialize;

use crate::session::{Request, Service, Session};

/// Nova cuts the list of server groups at its page size without a link. That size is 1000 unless an
/// operator lowers it, so a list shorter than this is taken to be whole.
const SMALLEST_PAGE_SIZE: usize = 50;

#[derive(Deserialize)]
struct Record {
    id: String,
    name: String,
}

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

/// Raw: the `openstack` crate has no call for zones.
pub async fn zones(session: &Session, service: Service) -> Result<Vec<String>, Unknown> {
    let request = Request::get(service, &["os-availability-zone"]);
    let zones: Vec<Zone> = session.list(&request, "availabilityZoneInfo").await?;
    let available = zones.into_iter().filter(|zone| zone.zone_state.available);
    Ok(available.map(|zone| zone.zone_name).collect())
}

/// Raw: the `openstack` crate has no call for volume types.
pub async fn volume_types(session: &Session) -> Result<Vec<Named>, Unknown> {
    // Without the parameter, an admin is not shown the private types that it can use.
    let request = Request::get(Service::Cinder, &["types"]).with("is_public", "None");
    session.list(&request, "volume_types").await.map(named)
}

/// One reply has them all, since Nova pages key pairs only from microversion 2.35.
pub async fn key_pairs(session: &Session) -> Result<Vec<String>, Unknown> {
    let pairs = session.typed(Service::Nova, "key pairs", |cloud| cloud.find_keypairs().all());
    Ok(pairs.await?.iter().map(|pair| pair.name().clone()).collect())
}

/// Raw: the `openstack` crate has no call for server groups.
pub async fn server_groups(session: &Session) -> Result<Vec<Named>, Unknown> {
    let request = Request::get(Service::Nova, &["os-server-groups"]);
    let mut groups = named(session.list(&request, "server_groups").await?);
    let mut added = groups.len();
    while added >= SMALLEST_PAGE_SIZE {
        let rest = request.clone().with("offset", &groups.len().to_string());
        let mut page = named(session.list(&rest, "server_groups").await?);
        // A back end that ignores the offset repeats itself.
        page.retain(|group| !groups.contains(group));
        added = page.len();
        groups.append(&mut page);
    }
    Ok(groups)
}

fn named(records: Vec<Record>) -> Vec<Named> {
    records.into_iter().map(|Record { id, name }| Named { name, id }).collect()
}
