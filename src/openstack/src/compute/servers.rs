//! Finding a Machine's servers, and what the Machine is told about them.

use std::collections::BTreeMap;

use machineguard_cloud::{Instance, Stage};
use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::Address;
use machineguard_model::text::one_line;
use osauth::ApiVersion;
use serde::Deserialize;

use super::MachineOperation;
use super::owner::{Cluster, MachineOwner};
use crate::owned::read::{list, one};
use crate::owned::records::{Record, Server};
use crate::session::Service;

#[derive(Deserialize)]
pub struct Detail {
    #[serde(flatten)]
    pub server: Server,
    #[serde(default, rename = "OS-EXT-AZ:availability_zone")]
    zone: String,
    /// By network name.
    #[serde(default)]
    addresses: BTreeMap<String, Vec<Interface>>,
    fault: Option<Fault>,
}

#[derive(Deserialize)]
struct Interface {
    addr: String,
    version: u8,
    #[serde(default, rename = "OS-EXT-IPS:type")]
    kind: String,
}

#[derive(Deserialize)]
struct Fault {
    message: String,
}

impl Record for Detail {
    const SERVICE: Service = Server::SERVICE;
    const PATH: &str = Server::PATH;
    const KEY: &str = Server::KEY;
    const MICROVERSION: Option<ApiVersion> = Server::MICROVERSION;
}

impl MachineOperation<'_> {
    pub(super) async fn instances(&self) -> Result<Vec<Instance>, Unknown> {
        let mut servers = self.servers().await?;
        for server in servers.iter_mut().filter(|it| matches!(it.stage(), Stage::Broken(_))) {
            // A listing has the faults of one cell only, and a server that found no host is in another.
            if server.fault.is_none() {
                server.fault =
                    one::<Detail>(self.session, server.id()).await?.and_then(|it| it.fault);
            }
        }
        let login = self.session.login().await?;
        let describe = |it: &Detail| it.instance(&self.owner, login.project_id(), login.region());
        Ok(servers.iter().map(describe).collect())
    }

    pub(super) async fn servers(&self) -> Result<Vec<Detail>, Unknown> {
        let by_name =
            Detail::get(&[Detail::PATH, "detail"]).with("name", &exactly(self.owner.name));
        let mut found: Vec<Detail> = list(self.session, by_name).await?;
        if let Some(id) = self.owner.machine.bound_instance_id()
            && !found.iter().any(|server| server.id() == id)
        {
            found.extend(one(self.session, id).await?);
        }
        let own = own_servers(found, &self.owner);
        if !own.is_empty() {
            self.in_flight.settle(self.server_key());
        }
        Ok(own)
    }

    /// For [`super::InFlight`].
    pub(super) fn server_key(&self) -> &str {
        &self.owner.machine.metadata.uid
    }
}

pub fn location(project: &str, region: &str) -> String {
    match region {
        "" => format!("project {project}"),
        _ => format!("project {project}, region {region}"),
    }
}

fn exactly(name: &str) -> String {
    format!("^{}$", regex_escaped(name))
}

/// Nova reads a name as an unanchored regular expression.
pub fn regex_escaped(name: &str) -> String {
    let escaped = name.chars().flat_map(|c| {
        let special = c.is_ascii_punctuation() && c != '-';
        special.then_some('\\').into_iter().chain([c])
    });
    escaped.collect()
}

/// The recorded one first, then the healthiest and oldest.
fn own_servers(mut servers: Vec<Detail>, owner: &MachineOwner) -> Vec<Detail> {
    let recorded = owner.machine.bound_instance_id();
    servers.retain(|detail| {
        let common = &detail.server.common;
        let namesake = match owner.cluster_of(&common.marks) {
            Cluster::Ours => true,
            // The stock provider adopts by name alone, but a duplicate needs proof.
            Cluster::Unmarked => recorded.is_none(),
            Cluster::Another => false,
        };
        let named = common.name == owner.name;
        // Only a controller writes the status, whereas a providerID may be copied with a manifest.
        let was_adopted = !owner.machine.machine_api().status.addresses.is_empty();
        detail.server.exists()
            && ((recorded == Some(detail.id()) && (named || was_adopted)) || (namesake && named))
    });
    // The older provider sets no providerID, so only its annotation tells which twin is the Node.
    let preferred = owner.machine.instance_id();
    servers.sort_by_key(|detail| {
        let common = &detail.server.common;
        let unwell = matches!(detail.stage(), Stage::Broken(_) | Stage::Ended);
        let unproven = !detail.is_proven(owner);
        (preferred != Some(detail.id()), unproven, unwell, common.created_at(), common.id.clone())
    });
    // Only the first can be the one that is adopted.
    let first = servers.first().map(|detail| detail.id().to_owned());
    servers.retain(|detail| first.as_deref() == Some(detail.id()) || detail.is_proven(owner));
    servers
}

impl Detail {
    pub fn id(&self) -> &str {
        &self.server.common.id
    }

    /// A bare name is enough to adopt a server, but not to delete one that was never adopted.
    pub fn is_proven(&self, owner: &MachineOwner) -> bool {
        owner.machine.instance_id() == Some(self.id())
            || owner.cluster_of(&self.server.common.marks) == Cluster::Ours
    }

    pub fn stage(&self) -> Stage {
        match self.server.common.status.as_str() {
            _ if self.server.task_state == "deleting" => Stage::Ended,
            "SOFT_DELETED" => Stage::Ended,
            "BUILD" => Stage::Starting,
            "ERROR" => Stage::Broken(self.fault.as_ref().map_or_else(
                || "Nova gives no reason".to_owned(),
                |fault| one_line(fault.message.trim()).into_owned(),
            )),
            _ => Stage::Started,
        }
    }

    fn instance(&self, owner: &MachineOwner, project: &str, region: &str) -> Instance {
        Instance {
            id: self.id().to_owned(),
            name: self.server.common.name.clone(),
            location: Some(location(project, region)),
            provider_id: format!("openstack:///{}", self.id()),
            state: self.server.common.status.clone(),
            stage: self.stage(),
            region: region.to_owned(),
            // Until the server has a host, Nova shows the zone that was asked for. A label is for good.
            zone: if self.stage() == Stage::Starting { String::new() } else { self.zone.clone() },
            size: owner.spec.flavor.clone(),
            addresses: self.node_addresses(owner.name),
            interruptible: false,
        }
    }

    fn node_addresses(&self, host: &str) -> Vec<Address> {
        let interfaces = self.addresses.values().flat_map(|network| {
            let (v4, v6): (Vec<_>, Vec<_>) = network.iter().partition(|ip| ip.version == 4);
            v4.into_iter().chain(v6)
        });
        let ips = interfaces.filter_map(|ip| match ip.kind.as_str() {
            "fixed" => Some(("InternalIP", ip.addr.as_str())),
            "floating" => Some(("ExternalIP", ip.addr.as_str())),
            _ => None,
        });
        ips.chain([("Hostname", host), ("InternalDNS", host)])
            .map(|(kind, address)| Address { kind: kind.to_owned(), address: address.to_owned() })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use machineguard_model::names::SERVER_ID_ANNOTATION;
    use machineguard_model::{Object, View, machine_api};
    use serde_json::json;

    use super::*;
    use crate::compute::fixtures::{machine, record};

    fn view_of(machine: &mut Object) -> &mut machine_api::View {
        let View::MachineApi(view) = &mut machine.view else { unreachable!() };
        view
    }

    fn chosen(provider_id: &str, servers: &[(&str, &str, &str, &str)]) -> Vec<String> {
        let mut machine = machine(json!({}));
        view_of(&mut machine).machine.provider_id = provider_id.to_owned();
        view_of(&mut machine).status.addresses.push(Address::default());
        let servers = servers.iter().map(|(id, name, status, tag)| {
            record(json!({"id": id, "name": name, "status": status, "tags": [tag]}))
        });
        let own = own_servers(servers.collect(), &MachineOwner::new(&machine));
        own.iter().map(|server| server.id().to_owned()).collect()
    }

    #[test]
    fn a_name_matches_only_itself() {
        assert_eq!(exactly("worker-1.lab"), r"^worker-1\.lab$");
    }

    #[test]
    fn the_recorded_server_leads_and_only_proven_twins_follow() {
        let servers = [
            ("broken", "worker-1", "ERROR", "machines-lab"),
            ("well", "worker-1", "ACTIVE", "machines-lab"),
            ("bare", "worker-1", "ACTIVE", "blue"),
            ("foreign", "worker-1", "ACTIVE", "openshiftClusterID=prod"),
            ("gone", "worker-1", "DELETED", "machines-lab"),
            ("renamed", "Worker-1", "ACTIVE", "machines-lab"),
        ];
        assert_eq!(chosen("", &servers), ["well", "broken"]);
        assert_eq!(chosen("openstack:///renamed", &servers), ["renamed", "well", "broken"]);
        assert_eq!(chosen("", &servers[2..]), ["bare"]);
        assert!(chosen("openstack:///gone", &servers[2..]).is_empty());
    }

    #[test]
    fn of_twins_the_annotated_one_leads() {
        let mut machine = machine(json!({}));
        machine.metadata.annotations.insert(SERVER_ID_ANNOTATION.into(), "b".into());
        let twin = |id| record(json!({"id": id, "name": "worker-1", "tags": ["machines-lab"]}));
        assert_eq!(
            own_servers(vec![twin("a"), twin("b")], &MachineOwner::new(&machine))[0].id(),
            "b"
        );
    }

    #[test]
    fn an_id_copied_from_another_machine_does_not_claim_its_server() {
        let mut copy = machine(json!({}));
        copy.metadata.annotations.insert(SERVER_ID_ANNOTATION.into(), "theirs".into());
        view_of(&mut copy).machine.provider_id = "openstack:///theirs".to_owned();
        let theirs = record(json!({"id": "theirs", "name": "worker-0", "tags": ["machines-lab"]}));
        assert!(own_servers(vec![theirs], &MachineOwner::new(&copy)).is_empty());
    }

    #[test]
    fn a_server_that_is_being_built_has_no_zone_yet() {
        let machine = machine(json!({}));
        let zone = |status| {
            let server: Detail =
                record(json!({"status": status, "OS-EXT-AZ:availability_zone": "a"}));
            server.instance(&MachineOwner::new(&machine), "p", "r").zone
        };
        assert_eq!(["BUILD", "ACTIVE"].map(zone), ["", "a"]);
    }

    #[test]
    fn addresses_go_by_network_name_with_ipv4_first() {
        let ip = |addr, version, kind| json!({"addr": addr, "version": version, "OS-EXT-IPS:type": kind});
        let server: Detail = record(json!({"addresses": {
            "b": [ip("10.1.0.1", 4, "fixed")],
            "a": [ip("fd00::1", 6, "fixed"), ip("192.0.2.1", 4, "floating"), ip("?", 4, "odd")],
        }}));
        let addresses = server.node_addresses("w");
        let pairs: Vec<_> = addresses.iter().map(|a| format!("{} {}", a.kind, a.address)).collect();
        assert_eq!(
            pairs.join(", "),
            "ExternalIP 192.0.2.1, InternalIP fd00::1, InternalIP 10.1.0.1, Hostname w, InternalDNS w"
        );
    }
}
