//! What a server really runs on: its flavor and its image.

use machineguard_model::facts::Unknown;
use machineguard_model::openstack::Server;
use osauth::ApiVersion;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::session::{Request, Service, Session};

const WITH_FLAVOR_NAME: ApiVersion = ApiVersion(2, 47);

#[derive(Deserialize)]
struct Record {
    id: String,
    status: String,
    flavor: FlavorReference,
    /// Nova writes `""` for a server that booted from a volume.
    #[serde(default)]
    image: Value,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum FlavorReference {
    Named { original_name: String },
    Id { id: String },
}

#[derive(Deserialize)]
struct Flavor {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attachment {
    volume_id: String,
    device: Option<String>,
}

/// Raw: a typed call cannot tell Nova's own 404 from a proxy's.
pub async fn by_id(session: &Session, id: &str) -> Result<Option<Server>, Unknown> {
    let request = Request::get(Service::Nova, &["servers", id]).preferring(WITH_FLAVOR_NAME);
    let server = session.find::<Record>(&request, "server").await?;
    let Some(server) = server.filter(|server| server.status != "DELETED") else { return Ok(None) };
    let flavor = match server.flavor {
        FlavorReference::Named { original_name } => original_name,
        FlavorReference::Id { id } => {
            // Raw: the typed call refuses `""` as a size.
            let request = Request::get(Service::Nova, &["flavors", &id]);
            session.fetch::<Flavor>(&request, "flavor").await?.name
        }
    };
    let image_id = match server.image.get("id").and_then(Value::as_str) {
        Some(id) => id.to_owned(),
        None => root_volume_image(session, &server.id).await?,
    };
    Ok(Some(Server { id: server.id, flavor, image_id, ..Server::default() }))
}

/// Empty when there is no root volume yet, or it was not made from an image.
/// Raw: there is no typed call for attachments, and the typed one for volumes misses `volumev3`.
async fn root_volume_image(session: &Session, server: &str) -> Result<String, Unknown> {
    let request = Request::get(Service::Nova, &["servers", server, "os-volume_attachments"]);
    let attachments: Vec<Attachment> = session.list(&request, "volumeAttachments").await?;
    let Some(root) = root_volume(&attachments) else { return Ok(String::new()) };
    let request = Request::get(Service::Cinder, &["volumes", root]);
    let volume: Map<String, Value> = session.fetch(&request, "volume").await?;
    let image = volume.get("volume_image_metadata").and_then(|it| it.get("image_id")?.as_str());
    Ok(image.unwrap_or_default().to_owned())
}

/// The first disk, such as `/dev/vda`. Only an admin is told the root device outright.
fn root_volume(attachments: &[Attachment]) -> Option<&str> {
    let disks = attachments.iter().filter_map(|attachment| {
        let (_bus, letters) =
            attachment.device.as_deref()?.trim_start_matches("/dev/").split_once('d')?;
        Some((letters.len(), letters, attachment.volume_id.as_str()))
    });
    disks.min().map(|(.., volume)| volume)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_root_volume_is_the_first_disk_on_any_bus() {
        let attachments = Vec::deserialize(json!([
            {"volumeId": "detaching"},
            {"volumeId": "27th", "device": "/dev/vdaa"},
            {"volumeId": "etcd", "device": "/dev/sdb"},
            {"volumeId": "root", "device": "/dev/vda"},
        ]));
        assert_eq!(root_volume(&attachments.unwrap()), Some("root"));
    }
}
