//! Fresh listings. Tags are never sent as a filter: some clouds ignore it, and some ignore case.

use std::collections::BTreeSet;

use futures::try_join;
use machineguard_model::facts::Unknown;
use machineguard_model::resource::{Owner, Resource, ResourceKind};
use reqwest::StatusCode;

use super::records::{Group, Port, Record, Server, Trunk, Volume};
use super::resources::ProjectRecords;
use crate::queries::networks::extensions;
use crate::session::{Request, Service, Session};

/// Keeps a page well below the largest reply that we accept.
const PAGE_SIZE: &str = "200";

pub async fn list_owned(session: &Session, owner: &Owner) -> Result<Vec<Resource>, Unknown> {
    let login = session.login().await?;
    let project = login.project_id();
    let mut records = ProjectRecords::new(owner, project);
    (records.servers, records.ports, records.trunks, records.volumes, records.groups) = try_join!(
        servers(session),
        list(session, in_project::<Port>(project)),
        trunks(session, project),
        volumes(session),
        list(session, in_project::<Group>(project)),
    )?;
    let of_any_project = ports_holding(session, &records.owned_groups()).await?;
    records.ports.extend(of_any_project.into_iter().filter(|port| port.project_id != project));

    // A server may be newer than its listing, so only Nova's word makes a port's device stale.
    let devices = records.ports.iter().filter_map(Port::server);
    let unlisted: BTreeSet<_> = devices.filter(|id| !records.has_server(id)).collect();
    for id in unlisted {
        records.servers.extend(one::<Server>(session, id).await?);
    }
    Ok(records.owned_and_blocking())
}

pub async fn get(
    session: &Session,
    owner: &Owner,
    kind: ResourceKind,
    id: &str,
) -> Result<Option<Resource>, Unknown> {
    let login = session.login().await?;
    let mut records = ProjectRecords::new(owner, login.project_id());
    match kind {
        ResourceKind::Instance => records.servers.extend(one::<Server>(session, id).await?),
        ResourceKind::Trunk => records.trunks.extend(one::<Trunk>(session, id).await?),
        ResourceKind::Volume => records.volumes.extend(one::<Volume>(session, id).await?),
        ResourceKind::SecurityGroup => records.groups.extend(one::<Group>(session, id).await?),
        ResourceKind::Interface => {
            let Some(port) = one::<Port>(session, id).await? else { return Ok(None) };
            // Its neighbours' address pairs tell whether it is a virtual IP.
            let neighbours =
                in_project::<Port>(login.project_id()).with("network_id", &port.network_id);
            let server;
            (records.ports, records.trunks, server) = try_join!(
                list(session, neighbours),
                trunks(session, login.project_id()),
                server_behind(session, &port),
            )?;
            records.servers.extend(server);
            records.ports.retain(|other| other.common.id != id);
            records.ports.push(port);
        }
    }
    Ok(records.resources().into_iter().find(|found| found.kind == kind && found.id == id))
}

/// `None` only when the service itself says so.
pub async fn one<T: Record>(session: &Session, id: &str) -> Result<Option<T>, Unknown> {
    session.find(&T::get(&[T::PATH, id]), T::KEY).await
}

pub async fn server_behind(session: &Session, port: &Port) -> Result<Option<Server>, Unknown> {
    let Some(id) = port.server() else { return Ok(None) };
    Ok(one(session, id).await?.filter(Server::exists))
}

pub async fn list<T: Record>(session: &Session, request: Request) -> Result<Vec<T>, Unknown> {
    session.list(&request.with("limit", PAGE_SIZE), &format!("{}s", T::KEY)).await
}

/// Neutron would list the whole cloud to an admin.
pub fn in_project<T: Record>(project: &str) -> Request {
    T::get(&[T::PATH]).with("project_id", project)
}

pub async fn servers(session: &Session) -> Result<Vec<Server>, Unknown> {
    list(session, Server::get(&[Server::PATH, "detail"])).await
}

pub async fn volumes(session: &Session) -> Result<Vec<Volume>, Unknown> {
    if session.login().await?.lacks(Service::Cinder) {
        return Ok(Vec::new());
    }
    list(session, Volume::get(&[Volume::PATH, "detail"])).await
}

pub async fn trunks(session: &Session, project: &str) -> Result<Vec<Trunk>, Unknown> {
    let request = in_project::<Trunk>(project).with("limit", PAGE_SIZE);
    let first = session.send(&request).await?;
    if first.status() == StatusCode::NOT_FOUND
        && !extensions(session).await?.contains(&"trunk".into())
    {
        return Ok(Vec::new());
    }
    session.list_from(first, &request, "trunks").await
}

/// In any project that we may see, where Neutron has this filter.
async fn ports_holding(session: &Session, groups: &[String]) -> Result<Vec<Port>, Unknown> {
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    let all = Port::get(&[Port::PATH]).with("limit", PAGE_SIZE);
    let request = groups.iter().fold(all, |request, id| request.with("security_groups", id));
    let first = session.send(&request).await?;
    if first.status() == StatusCode::BAD_REQUEST {
        return Ok(Vec::new());
    }
    session.list_from(first, &request, "ports").await
}
