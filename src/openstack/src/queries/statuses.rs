//! The states of many servers, in few calls.
//!
//! Nova cannot list by id, and a detailed listing is slow. So the brief listing says which servers
//! are `ACTIVE`, and only the others are read in detail.

use std::collections::{BTreeMap, HashMap};

use futures::future::join_all;
use machineguard_cloud::{Statuses, listed_or_by_id};
use machineguard_model::facts::Unknown;
use machineguard_model::instance::{Status, Wanted};
use osauth::ApiVersion;
use serde::Deserialize;

use crate::compute::regex_escaped;
use crate::session::{Request, Service, Session};

/// So few are asked for by id.
const FEW: usize = 2;
const ACTIVE: &str = "ACTIVE";
const ERROR: &str = "ERROR";
/// The states in which many servers may be at once. Nova takes a repeated `status` as "or".
const NOT_ACTIVE: [&str; 8] =
    ["BUILD", ERROR, "PAUSED", "RESCUE", "SHELVED", "SHELVED_OFFLOADED", "SHUTOFF", "SUSPENDED"];
const WITH_ACTIONS_OF_DELETED: ApiVersion = ApiVersion(2, 21);

#[derive(Deserialize)]
struct Brief {
    id: String,
}

#[derive(Deserialize)]
struct Detail {
    id: String,
    status: String,
    fault: Option<Fault>,
}

#[derive(Deserialize)]
struct Fault {
    message: String,
}

#[derive(Deserialize)]
struct InstanceAction {
    action: String,
    start_time: String,
    user_id: Option<String>,
}

impl Detail {
    fn status(&self) -> Status {
        let fault = self.fault.as_ref().filter(|_| self.status == ERROR);
        Status::new(&self.status, fault.map_or("", |fault| fault.message.trim()))
    }
}

pub async fn statuses(session: &Session, wanted: &[Wanted]) -> Statuses {
    // Nova's name filter has no alternatives, so each family of names is a listing.
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for server in wanted {
        families.entry(server.name.chars().next()).or_default().push(server);
    }
    let read = |family| of_family(session, family);
    join_all(families.values().map(Vec::as_slice).map(read)).await.into_iter().flatten().collect()
}

async fn of_family(session: &Session, family: &[&Wanted]) -> Statuses {
    let listed = listed(session, family).await;
    listed_or_by_id(family.iter().copied(), listed, |id| by_id(session, id)).await
}

/// What is missing here may be renamed, changing its state, or in a cell that is down.
async fn listed(session: &Session, family: &[&Wanted]) -> Result<HashMap<String, Status>, Unknown> {
    let prefix = common_prefix(family.iter().map(|server| server.name.as_str()));
    let named = |path| {
        Request::get(Service::Nova, path).with("name", &format!("^{}", regex_escaped(&prefix)))
    };
    let mut found = HashMap::new();
    if family.len() > FEW {
        let request = named(&["servers"]).with("status", ACTIVE);
        let active: Vec<Brief> = session.list(&request, "servers").await?;
        found.extend(active.into_iter().map(|server| (server.id, Status::new(ACTIVE, ""))));
    }
    if family.iter().filter(|server| !found.contains_key(&server.id)).count() > FEW {
        let all = named(&["servers", "detail"]);
        let request = NOT_ACTIVE.iter().fold(all, |request, it| request.with("status", it));
        let others: Vec<Detail> = session.list(&request, "servers").await?;
        // A listing has the faults of one cell only.
        let whole = others.iter().filter(|it| it.status != ERROR || it.fault.is_some());
        found.extend(whole.map(|server| (server.id.clone(), server.status())));
    }
    Ok(found)
}

async fn by_id(session: &Session, id: &str) -> Result<Status, Unknown> {
    let request = Request::get(Service::Nova, &["servers", id]);
    let server = session.find::<Detail>(&request, "server").await?;
    Ok(match server.filter(|server| server.status != "DELETED") {
        Some(server) => server.status(),
        None => Status::new("", &deletion(session, id).await.unwrap_or_default()),
    })
}

/// Nova tells a project who deleted its server, until the operator archives the record.
async fn deletion(session: &Session, id: &str) -> Option<String> {
    let request = Request::get(Service::Nova, &["servers", id, "os-instance-actions"])
        .preferring(WITH_ACTIONS_OF_DELETED);
    let actions: Vec<InstanceAction> = session.fetch(&request, "instanceActions").await.ok()?;
    let InstanceAction { start_time, user_id, .. } =
        actions.into_iter().find(|it| it.action == "delete")?;
    let by = user_id.map(|user| format!(" by user {user}")).unwrap_or_default();
    Some(format!("deleted{by} at {}Z", start_time.split('.').next()?))
}

fn common_prefix<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let shared = |prefix: String, name: String| {
        prefix.chars().zip(name.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect()
    };
    names.map(str::to_owned).reduce(shared).unwrap_or_default()
}
