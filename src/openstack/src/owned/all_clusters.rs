//! What the whole project holds, whichever cluster owns it.

use std::collections::BTreeSet;

use futures::try_join;
use machineguard_model::facts::Unknown;
use machineguard_model::resource::LaunchedInstance;
use serde::Deserialize;
use serde_json::Value;

use super::read::{in_project, list, servers, volumes};
use super::records::{Group, Server};
use crate::session::{Request, Service, Session};

pub async fn instances(session: &Session) -> Result<Vec<LaunchedInstance>, Unknown> {
    let id = |reference: &Value| reference.get("id")?.as_str().map(str::to_owned);
    let mut servers = servers(session).await?;
    servers.retain(Server::exists);
    let any_on_a_volume = servers.iter().any(|server| id(&server.image).is_none());
    let volumes = if any_on_a_volume { volumes(session).await? } else { Vec::new() };

    let any_shelved = servers.iter().any(|server| server.common.status.starts_with("SHELVED"));
    let shelved = if any_shelved { shelved_disks(session).await? } else { Vec::new() };

    let describe = |Server { common, image, flavor, .. }| {
        let attached = volumes.iter().filter(|volume| {
            volume.attachments.iter().any(|to| to.server_id.as_ref() == Some(&common.id))
        });
        let sources = attached.filter_map(|volume| volume.volume_image_metadata.image_id.clone());
        let mut images = id(&image).map_or_else(|| sources.collect(), |own| vec![own]);
        images.extend(
            shelved.iter().filter(|it| it.instance_uuid == common.id).map(|it| it.id.clone()),
        );
        LaunchedInstance {
            images,
            flavor: id(&flavor),
            clusters: common.marks.cluster_ids().into_iter().collect(),
            id: common.id,
            name: common.name,
        }
    };
    Ok(servers.into_iter().map(describe).collect())
}

#[derive(Deserialize)]
struct Snapshot {
    id: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    instance_uuid: String,
}

/// A shelved server's disk lives on only as an image, which Nova names after it.
async fn shelved_disks(session: &Session) -> Result<Vec<Snapshot>, Unknown> {
    let request = Request::get(Service::Glance, &["images"]).with("image_type", "snapshot");
    let mut snapshots: Vec<Snapshot> =
        session.list(&request.with("limit", "1000"), "images").await?;
    snapshots.retain(|it| it.name.ends_with("-shelved"));
    Ok(snapshots)
}

pub async fn cluster_ids(session: &Session) -> Result<BTreeSet<String>, Unknown> {
    let login = session.login().await?;
    let (servers, groups) = try_join!(
        servers(session),
        list::<Group>(session, in_project::<Group>(login.project_id())),
    )?;
    let records = servers.iter().map(|it| &it.common).chain(groups.iter().map(|it| &it.common));
    Ok(records.flat_map(|record| record.marks.cluster_ids()).collect())
}
