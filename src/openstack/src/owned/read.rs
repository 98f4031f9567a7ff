//! Fresh listings. Tags are never sent as a filter: some clouds ignore it, and some ignore case.

use std::collections::BTreeSet;

use futures::try_join;
use machineguard_model::facts::Unknown;
use machineguard_model::resource::{Owner, Resource, ResourceKind};
use reqwest::StatusCode;

use super::holdings::Holdings;
use super::records::{Group, Port, Record, Server, Trunk, Volume};
use crate::queries;
use crate::session::{Request, Service, Session};

/// Keeps a page well below the largest reply that we accept.
const PAGE_SIZE: &str = "200";

pub async fn list_owned(session: &Session, owner: &Owner) -> Result<Vec<Resource>, Unknown> {
    let login = session.login().await?;
    let project = login.project_id();
    let mut holdings = Holdings::new(owner, project);
    (holdings.servers, holdings.ports, holdings.trunks, holdings.volumes, holdings.groups) = try_join!(
        list(session, Server::get(&[Server::PATH, "detail"])),
        list(session, in_project::<Port>(project)),
        trunks(session, project),
        volumes(session),
        list(session, in_project::<Group>(project)),
    )?;
    let guests = ports_holding(session, &holdings.owned_groups()).await?;
    holdings.ports.extend(guests.into_iter().filter(|port| port.project_id != project));

    // A server may be newer than its listing, so only Nova's word makes a port's device stale.
    let devices = holdings.ports.iter().filter_map(Port::server);
    let unlisted: BTreeSet<_> = devices.filter(|id| !holdings.has_server(id)).collect();
    for id in unlisted {
        holdings.servers.extend(one::<Server>(session, id).await?);
    }
    Ok(holdings.concerning_owner())
}

pub async fn get(
    session: &Session,
    owner: &Owner,
    kind: ResourceKind,
    id: &str,
) -> Result<Option<Resource>, Unknown> {
    let login = session.login().await?;
    let mut holdings = Holdings::new(owner, login.project_id());
    match kind {
        ResourceKind::Instance => holdings.servers.extend(one::<Server>(session, id).await?),
        ResourceKind::Trunk => holdings.trunks.extend(one::<Trunk>(session, id).await?),
        ResourceKind::Volume => holdings.volumes.extend(one::<Volume>(session, id).await?),
        ResourceKind::SecurityGroup => holdings.groups.extend(one::<Group>(session, id).await?),
        ResourceKind::Interface => {
            let Some(port) = one::<Port>(session, id).await? else { return Ok(None) };
            // Its neighbours' address pairs tell whether it is a virtual IP.
            let neighbours =
                in_project::<Port>(login.project_id()).with("network_id", &port.network_id);
            let server;
            (holdings.ports, holdings.trunks, server) = try_join!(
                list(session, neighbours),
                trunks(session, login.project_id()),
                server_behind(session, &port),
            )?;
            holdings.servers.extend(server);
            holdings.ports.retain(|other| other.common.id != id);
            holdings.ports.push(port);
        }
    }
    Ok(holdings.resources().into_iter().find(|found| found.kind == kind && found.id == id))
}

/// `None` only when the service itself says so.
pub async fn one<T: Record>(session: &Session, id: &str) -> Result<Option<T>, Unknown> {
    let reply = session.send(&T::get(&[T::PATH, id])).await?;
    if reply.is_not_found() { Ok(None) } else { reply.member(T::KEY).map(Some) }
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

pub async fn volumes(session: &Session) -> Result<Vec<Volume>, Unknown> {
    if !session.login().await?.offers(Service::Cinder).await {
        return Ok(Vec::new());
    }
    list(session, Volume::get(&[Volume::PATH, "detail"])).await
}

pub async fn trunks(session: &Session, project: &str) -> Result<Vec<Trunk>, Unknown> {
    let request = in_project::<Trunk>(project).with("limit", PAGE_SIZE);
    let first = session.send(&request).await?;
    if first.status() == StatusCode::NOT_FOUND && !queries::has_trunks(session).await? {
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
