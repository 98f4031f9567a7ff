//! What the whole project holds, whichever cluster owns it.

use std::collections::BTreeSet;

use futures::try_join;
use machineguard_model::facts::Unknown;
use machineguard_model::resource::LaunchedInstance;
use osauth::ApiVersion;
use serde::Deserialize;
use serde_json::Value;

use super::read::{in_project, list, volumes};
use super::records::{Group, Record, Server};
use crate::session::{Service, Session};

#[derive(Deserialize)]
struct Launched {
    #[serde(flatten)]
    server: Server,
    /// Nova writes `""` for a server that booted from a volume.
    #[serde(default)]
    image: Value,
    #[serde(default)]
    flavor: Value,
}

impl Record for Launched {
    const SERVICE: Service = Server::SERVICE;
    const PATH: &str = Server::PATH;
    const KEY: &str = Server::KEY;
    const MICROVERSION: Option<ApiVersion> = Server::MICROVERSION;
}

pub async fn instances(session: &Session) -> Result<Vec<LaunchedInstance>, Unknown> {
    let id = |reference: &Value| reference.get("id")?.as_str().map(str::to_owned);
    let mut servers: Vec<Launched> =
        list(session, Launched::get(&[Server::PATH, "detail"])).await?;
    servers.retain(|launched| launched.server.exists());
    let any_on_a_volume = servers.iter().any(|launched| id(&launched.image).is_none());
    let volumes = if any_on_a_volume { volumes(session).await? } else { Vec::new() };

    let describe = |Launched { server, image, flavor }| {
        let common = server.common;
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
        list::<Server>(session, Server::get(&[Server::PATH, "detail"])),
        list::<Group>(session, in_project::<Group>(login.project_id())),
    )?;
    let records = servers.iter().map(|it| &it.common).chain(groups.iter().map(|it| &it.common));
    Ok(records.flat_map(|record| record.marks.cluster_ids()).collect())
}
