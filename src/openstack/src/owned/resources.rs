//! From records to resources, and which of them concern a cluster.

use std::collections::{BTreeSet, HashMap, HashSet};

use machineguard_model::resource::{Owner, Ownership, Purpose, Resource, ResourceKind};
use machineguard_model::text::one_line;

use super::purpose;
use super::records::{Common, Device, Group, Port, Server, Trunk, Volume};

/// The states in which a server does not run.
const STOPPED: [&str; 5] = ["SHUTOFF", "SHELVED", "SHELVED_OFFLOADED", "SOFT_DELETED", "ERROR"];

/// Records that were read together. `servers` has every live one that a port of the project names.
pub struct ProjectRecords<'a> {
    owner: &'a Owner,
    project: &'a str,
    pub servers: Vec<Server>,
    pub ports: Vec<Port>,
    pub trunks: Vec<Trunk>,
    pub volumes: Vec<Volume>,
    pub groups: Vec<Group>,
}

impl<'a> ProjectRecords<'a> {
    pub fn new(owner: &'a Owner, project: &'a str) -> Self {
        let (servers, ports, trunks, volumes, groups) = Default::default();
        Self { owner, project, servers, ports, trunks, volumes, groups }
    }

    pub fn owned_groups(&self) -> Vec<String> {
        let groups = self.groups.iter().map(|group| self.group(group));
        groups.filter(Resource::is_owned).map(|group| group.id).collect()
    }

    /// What the cluster owns, and what stands in the way of removing that.
    pub fn owned_and_blocking(&self) -> Vec<Resource> {
        let groups = self.owned_groups();
        let all = self.resources();
        let owned: HashSet<_> = all.iter().filter(|r| r.is_owned()).map(|r| &r.id).collect();
        // Nova may delete these with their server, so they have a say in whether it goes.
        let deleted_with_owned: HashSet<_> =
            all.iter().filter(|r| r.is_owned()).flat_map(|r| &r.deletes_with_it).collect();
        let at_risk = |part: &Resource| {
            deleted_with_owned.contains(&part.id)
                || ((part.protected || part.kind == ResourceKind::Volume)
                    && part.attached_to.as_ref().is_some_and(|host| owned.contains(host)))
        };
        let holders = all.iter().filter(|resource| {
            resource.is_owned()
                || resource.control_plane
                || at_risk(resource)
                || resource.groups.iter().any(|group| groups.contains(group))
        });
        let mut wanted: HashSet<String> =
            holders.flat_map(|held| held.attached_to.iter().chain([&held.id])).cloned().collect();
        for trunk in &self.trunks {
            if wanted.contains(&trunk.port_id) {
                wanted.insert(trunk.common.id.clone());
            }
        }
        all.into_iter().filter(|resource| wanted.contains(&resource.id)).collect()
    }

    pub fn resources(&self) -> Vec<Resource> {
        let servers = self.servers.iter().filter(|server| server.exists());
        let mut all: Vec<_> = (servers.map(|server| self.server(server)))
            .chain(self.trunks.iter().map(|trunk| self.trunk(trunk)))
            .chain(self.ports.iter().map(|port| self.port(port)))
            .chain(self.volumes.iter().map(|volume| self.volume(volume)))
            .chain(self.groups.iter().map(|group| self.group(group)))
            .collect();
        all.sort_by(|a, b| (a.kind, &a.id).cmp(&(b.kind, &b.id)));
        all.dedup_by(|a, b| (a.kind, &a.id) == (b.kind, &b.id));
        if self.owner.is_cluster_api {
            mark_servers_by_their_ports(&mut all);
        }
        all
    }

    pub fn has_server(&self, id: &str) -> bool {
        self.servers.iter().any(|server| server.common.id == id && server.exists())
    }

    fn server(&self, server: &Server) -> Resource {
        let mut resource = self.plain(ResourceKind::Instance, &server.common, &server.tenant_id);
        resource.deleting = server.task_state == "deleting";
        resource.protected |= server.locked;
        resource.stopped = STOPPED.contains(&resource.state.as_str());
        resource.deletes_with_it = server.volumes_deleted_with_it().map(str::to_owned).collect();
        let Common { name, marks, .. } = &server.common;
        let groups = server.security_groups.iter().map(|group| group.name.as_str());
        let mut labels = groups.chain([name.as_str()]).chain(marks.value("Name"));
        resource.control_plane = self.owner.names_its_master(name)
            || (marks.cluster_ids().contains(&self.owner.infra_id) || resource.is_owned())
                && labels.any(|label| self.owner.means_control_plane(label));
        resource
    }

    fn trunk(&self, trunk: &Trunk) -> Resource {
        let plain = self.plain(ResourceKind::Trunk, &trunk.common, &trunk.project_id);
        Resource { attached_to: Some(trunk.port_id.clone()), ..plain }
    }

    fn port(&self, port: &Port) -> Resource {
        let mut resource = self.plain(ResourceKind::Interface, &port.common, &port.project_id);
        // Nova can fail to unbind a port as it deletes the server. Another project's is just unseen.
        let server =
            port.server().filter(|id| self.has_server(id) || port.project_id != self.project);
        let trunk = self.trunks.iter().find(|trunk| trunk.carries(&port.common.id));
        resource.attached_to = trunk.map(|trunk| &*trunk.common.id).or(server).map(str::to_owned);
        resource.purpose = purpose::of_port(port, &self.ports, self.owner);
        resource.groups.clone_from(&port.security_groups);
        if resource.ownership == Ownership::Unmarked
            && matches!(port.device(), Device::LoadBalancer | Device::Service)
        {
            let device = format!("{} {}", port.device_owner, port.device_id);
            resource.ownership = Ownership::Foreign(one_line(device.trim_end()).into_owned());
        }
        resource
    }

    fn volume(&self, volume: &Volume) -> Resource {
        let project = volume.project_id.as_deref().unwrap_or(self.project);
        Resource {
            deleting: volume.common.status == "deleting",
            purpose: purpose::of_volume(volume, self.owner),
            bootable: volume.bootable == "true",
            attached_to: volume.attachments.iter().find_map(|to| to.server_id.clone()),
            ..self.plain(ResourceKind::Volume, &volume.common, project)
        }
    }

    fn group(&self, group: &Group) -> Resource {
        let mut resource =
            self.plain(ResourceKind::SecurityGroup, &group.common, &group.project_id);
        let remotes = group.security_group_rules.iter().filter_map(|r| r.remote_group_id.clone());
        let others: BTreeSet<_> = remotes.filter(|remote| *remote != resource.id).collect();
        resource.groups = others.into_iter().collect();
        resource.purpose = Purpose::Machine;
        if resource.name == "default" {
            resource.ownership = Ownership::Foreign("the project's default group".into());
        }
        resource
    }

    fn plain(&self, kind: ResourceKind, record: &Common, project: &str) -> Resource {
        let ownership = if project == self.project {
            record.marks.ownership(self.owner)
        } else {
            Ownership::Foreign(format!("project {}", one_line(project)))
        };
        Resource {
            state: record.status.clone(),
            created_at: record.created_at(),
            ownership,
            purpose: purpose::by_name(record, self.owner),
            protected: record.marks.forbid_deletion(),
            controller_marked: record.marks.by_machine_controller(),
            ..Resource::new(kind, record.id.clone(), record.name.clone())
        }
    }
}

/// CAPO leaves no mark on a server, but names each port that it makes after the server.
fn mark_servers_by_their_ports(all: &mut [Resource]) {
    let ports = all.iter().filter(|it| it.kind == ResourceKind::Interface && it.is_owned());
    let mut by_server = HashMap::<_, Vec<_>>::new();
    for port in ports {
        by_server.entry(port.attached_to.clone()).or_default().push(port.clone());
    }
    for server in all
        .iter_mut()
        .filter(|it| it.kind == ResourceKind::Instance && it.ownership == Ownership::Unmarked)
    {
        let mut ports = by_server.get(&Some(server.id.clone())).into_iter().flatten();
        if let Some(Resource { ownership: Ownership::Owned(mark), id, .. }) =
            ports.find(|port| port.is_named_after(server))
        {
            server.ownership = Ownership::Owned(format!("port {id}, with {mark}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_listing_has_what_is_owned_and_what_blocks_it() {
        let owner = Owner::new("demo", &[]);
        let tags = ["openshiftClusterID=demo"];
        let group = |id, project| json!({"id": id, "name": id, "project_id": project, "tags": tags, "security_group_rules": []});
        let server = |id| json!({"id": id, "tenant_id": "p", "locked": false});
        let port = |id, device, group| json!({"id": id, "project_id": "p", "network_id": "n", "device_owner": "compute:nova", "device_id": device, "security_groups": [group]});
        let mut records = ProjectRecords::new(&owner, "p");
        records.groups = Vec::deserialize(json!([
            group("ours", "p"),
            group("default", "p"),
            group("afar", "q")
        ]))
        .unwrap();
        records.servers = Vec::deserialize(json!([server("guest"), server("apart")])).unwrap();
        records.ports = Vec::deserialize(json!([
            port("plugged", "guest", "ours"),
            port("stale", "deleted", "ours"),
            port("unrelated", "apart", "default"),
        ]))
        .unwrap();
        records.trunks =
            Vec::deserialize(json!([{"id": "trunk", "project_id": "p", "port_id": "stale"}]))
                .unwrap();

        let found = records.owned_and_blocking();
        let found: Vec<_> =
            found.iter().map(|r| (&*r.id, r.attached_to.as_deref(), r.is_owned())).collect();
        assert_eq!(
            found,
            [
                ("guest", None, false),
                ("trunk", Some("stale"), false),
                ("plugged", Some("guest"), false),
                ("stale", None, false),
                ("ours", None, true),
            ]
        );
    }

    #[test]
    fn an_unmarked_volume_counts_only_on_an_owned_server() {
        let owner = Owner::new("demo", &[]);
        let mut records = ProjectRecords::new(&owner, "p");
        records.servers = Vec::deserialize(json!([
            {"id": "ours", "tenant_id": "p", "locked": false, "tags": ["openshiftClusterID=demo"]},
        ]))
        .unwrap();
        records.volumes = Vec::deserialize(json!([
            {"id": "root", "attachments": [{"server_id": "ours"}]},
            {"id": "loose", "name": "demo-worker-root", "attachments": []},
        ]))
        .unwrap();
        let found: Vec<_> = records.owned_and_blocking().into_iter().map(|r| r.id).collect();
        assert_eq!(found, ["ours", "root"]);
    }
}
