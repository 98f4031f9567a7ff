//! What a resource is for. Names count here, since a match can only spare something.

use std::net::IpAddr;

use ipnet::IpNet;
use machineguard_model::resource::{Owner, Purpose};

use super::records::{Common, Device, Port, Volume};

const VIRTUAL_IP_NAMES: [&str; 3] = ["-api-port", "-ingress-port", "-dns-port"];
const LOAD_BALANCER_NAMES: [&str; 2] = ["octavia-lb-", "ovn-lb-"];

/// The installer names the bootstrap host `<id>-bootstrap`, and Cluster API its bastion
/// `<id>-bastion`. Their parts are named after them.
pub fn by_name(record: &Common, owner: &Owner) -> Purpose {
    let rest = record.name.strip_prefix(&owner.infra_id).unwrap_or_default();
    if rest.starts_with("-bootstrap") {
        Purpose::Bootstrap
    } else if rest.starts_with("-bastion") {
        Purpose::Service
    } else {
        Purpose::Machine
    }
}

pub fn of_volume(volume: &Volume, owner: &Owner) -> Purpose {
    let Common { name, marks, .. } = &volume.common;
    if marks.of_persistent_volume() || name.starts_with("pvc-") || name.contains("-dynamic-pvc-") {
        Purpose::PersistentVolume
    } else {
        by_name(&volume.common, owner)
    }
}

pub fn of_port(port: &Port, all: &[Port], owner: &Owner) -> Purpose {
    let name = &port.common.name;
    match port.device() {
        Device::LoadBalancer => Purpose::LoadBalancer,
        _ if LOAD_BALANCER_NAMES.iter().any(|start| name.starts_with(start)) => {
            Purpose::LoadBalancer
        }
        Device::Pod | Device::Service => Purpose::Service,
        Device::None if reserves_an_address(port, all) => Purpose::VirtualIp,
        Device::None | Device::Server(_) => by_name(&port.common, owner),
    }
}

fn reserves_an_address(port: &Port, all: &[Port]) -> bool {
    let neighbours = all
        .iter()
        .filter(|other| other.network_id == port.network_id && other.common.id != port.common.id);
    VIRTUAL_IP_NAMES.iter().any(|end| port.common.name.ends_with(end))
        || neighbours.flat_map(|other| &other.allowed_address_pairs).any(|pair| {
            port.fixed_ips.iter().any(|own| covers(&pair.ip_address, &own.ip_address) == Some(true))
        })
}

/// `pair` is an address or a range. A `/0` only lifts the spoofing filter, and singles nothing out.
fn covers(pair: &str, address: &str) -> Option<bool> {
    let range = pair.parse().or_else(|_| pair.parse::<IpAddr>().map(IpNet::from)).ok()?;
    Some(range.prefix_len() > 0 && range.contains(&address.parse::<IpAddr>().ok()?))
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_address_pair_is_an_address_or_a_range() {
        for (pair, address, covered) in [
            ("10.0.0.5", "10.0.0.5", true),
            ("10.0.0.5", "10.0.0.4", false),
            ("10.0.0.16/28", "10.0.0.31", true),
            ("10.0.0.16/28", "10.0.0.32", false),
            ("0.0.0.0/0", "10.0.0.5", false),
            ("10.0.0.17/28", "10.0.0.16", true),
            ("fd00::/64", "10.0.0.5", false),
            ("fd00:0::5", "fd00::5", true),
        ] {
            assert_eq!(covers(pair, address), Some(covered), "{pair} and {address}");
        }
    }

    #[test]
    fn only_a_plain_port_is_a_machines() {
        let owner = Owner::new("demo", &[]);
        for (name, device_owner, purpose) in [
            ("demo-worker-0", "", Purpose::Machine),
            ("demo-api-port", "", Purpose::VirtualIp),
            ("demo-bootstrap-port", "", Purpose::Bootstrap),
            ("demo-bastion-0", "", Purpose::Service),
            ("octavia-lb-vrrp-1", "compute:nova", Purpose::LoadBalancer),
            ("", "Octavia", Purpose::LoadBalancer),
            ("", "compute:kuryr", Purpose::Service),
            ("", "network:dhcp", Purpose::Service),
            ("", "network:router_interface", Purpose::Service),
        ] {
            let port = Port::deserialize(json!({
                "id": "a", "project_id": "p", "network_id": "n", "device_id": "",
                "name": name, "device_owner": device_owner,
            }));
            assert_eq!(of_port(&port.unwrap(), &[], &owner), purpose, "{name} {device_owner}");
        }
    }
}
