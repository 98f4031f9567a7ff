//! Deletion: the servers, and once they are gone, the trunks, ports and volumes.

use std::collections::BTreeSet;
use std::time::Instant;

use machineguard_cloud::{Progress, Removal, Stage};
use machineguard_model::facts::Unknown;
use machineguard_model::resource::ResourceKind;

use super::MachineOperation;
use super::servers::Detail;
use crate::owned::read::{in_project, list, one, server_behind, trunks, volumes};
use crate::owned::records::{Common, Device, Port, Server, Volume};
use crate::owned::remove::remove;
use crate::session::Service;

impl MachineOperation<'_> {
    /// Done only on a pass that finds nothing to delete.
    pub(super) async fn delete(&self, spared: &BTreeSet<String>) -> Result<Progress<()>, Unknown> {
        let mut left = Vec::new();
        for server in self.servers().await? {
            if server.is_proven(&self.owner) && !spared.contains(server.id()) {
                left.push(self.delete_server(&server).await?);
            }
        }
        if self.in_flight.holds(self.server_key(), Instant::now()) {
            left.push("Nova may still be creating the server".to_owned());
        }
        if left.is_empty() {
            left = self.delete_ports().await?;
            left.extend(self.delete_volumes().await?);
        }
        Ok(if left.is_empty() { Progress::Done(()) } else { Progress::Waiting(left.join(", ")) })
    }

    async fn delete_server(&self, server: &Detail) -> Result<String, Unknown> {
        // Its ports stay bound until Nova reclaims it, and would leak if the Machine went first.
        if server.server.common.status == "SOFT_DELETED" {
            let id = server.id();
            return Ok(format!(
                "instance {id} is soft-deleted, and stays until Nova reclaims it or you run \
                `openstack server delete --force {id}`"
            ));
        }
        if server.stage() == Stage::Ended {
            return Ok(going(ResourceKind::Instance, server.id()));
        }
        let login = self.session.login().await?;
        let attached = in_project::<Port>(login.project_id()).with("device_id", server.id());
        for port in list::<Port>(self.session, attached).await? {
            let owner = &self.owner;
            if port.server() == Some(server.id())
                && owner.takes_along(&port)
                && !owner.made_port(&port)
            {
                self.add_tags::<Port>(&port.common, &[&*owner.deletion_tag()].into()).await?;
            }
        }
        self.remove(ResourceKind::Instance, &server.server.common).await
    }

    async fn delete_ports(&self) -> Result<Vec<String>, Unknown> {
        let login = self.session.login().await?;
        let mut ports = Vec::new();
        for port in list::<Port>(self.session, in_project::<Port>(login.project_id())).await? {
            if self.owner.made_port(&port)
                && !port.common.marks.forbid_deletion()
                && matches!(port.device(), Device::None | Device::Server(_))
                && server_behind(self.session, &port).await?.is_none()
            {
                ports.push(port.common);
            }
        }
        let mut left = Vec::new();
        if ports.is_empty() {
            return Ok(left);
        }
        for trunk in trunks(self.session, login.project_id()).await? {
            if ports.iter().any(|port| port.id == trunk.port_id) {
                left.push(self.remove(ResourceKind::Trunk, &trunk.common).await?);
            }
        }
        for port in &ports {
            left.push(self.remove(ResourceKind::Interface, port).await?);
        }
        Ok(left)
    }

    async fn delete_volumes(&self) -> Result<Vec<String>, Unknown> {
        let mut left = Vec::new();
        // These credentials have then made none.
        if !self.session.login().await?.offers(Service::Cinder) {
            return Ok(left);
        }
        for volume in volumes(self.session).await? {
            if !self.owner.made_volume(&volume)
                || volume.common.marks.forbid_deletion()
                || self.serves_another(&volume).await?
            {
                continue;
            }
            left.push(if volume.common.status == "deleting" {
                going(ResourceKind::Volume, &volume.common.id)
            } else {
                self.remove(ResourceKind::Volume, &volume.common).await?
            });
        }
        Ok(left)
    }

    /// The Machine's own servers are gone by now, though Cinder may still name one.
    async fn serves_another(&self, volume: &Volume) -> Result<bool, Unknown> {
        for id in volume.attachments.iter().filter_map(|to| to.server_id.as_deref()) {
            if one::<Server>(self.session, id).await?.is_some_and(|server| server.exists()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns what there is to wait for.
    async fn remove(&self, kind: ResourceKind, record: &Common) -> Result<String, Unknown> {
        Ok(match remove(self.session, kind, &record.id).await? {
            Removal::Accepted => going(kind, &record.id),
            Removal::InUse(why) => format!("{} {} cannot go yet: {why}", kind.as_str(), record.id),
        })
    }
}

fn going(kind: ResourceKind, id: &str) -> String {
    format!("{} {id} is being deleted", kind.as_str())
}
