//! What the whole project holds, whichever cluster owns it.

use std::collections::BTreeSet;

use futures::try_join;
use machineguard_model::facts::Unknown;
use machineguard_model::resource::LaunchedInstance;
use serde_json::Value;

use super::read::{in_project, list, servers, volumes};
use super::records::{Group, Server};
use crate::session::Session;

pub async fn instances(session: &Session) -> Result<Vec<LaunchedInstance>, Unknown> {
    let id = |reference: &Value| reference.get("id")?.as_str().map(str::to_owned);
    let mut servers = servers(session).await?;
    servers.retain(Server::exists);
    let any_on_a_volume = servers.iter().any(|server| id(&server.image).is_none());
    let volumes = if any_on_a_volume { volumes(session).await? } else { Vec::new() };

    let describe = |Server { common, image, flavor, .. }| {
        let attached = volumes.iter().filter(|volume| {
            volume.attachments.iter().any(|to| to.server_id.as_ref() == Some(&common.id))
        });
        let sources = attached.filter_map(|volume| volume.volume_image_metadata.image_id.clone());
        LaunchedInstance {
            images: id(&image).map_or_else(|| sources.collect(), |own| vec![own]),
            flavor: id(&flavor),
            clusters: common.marks.cluster_ids().into_iter().collect(),
            id: common.id,
            name: common.name,
        }
    };
    Ok(servers.into_iter().map(describe).collect())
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
