use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::MAX_NEUTRON_CHARS;
use super::resolve::PortLookups;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-port-invalid",
    action: Action::Deny,
    what: "A port has a malformed IP or MAC address, an address pair twice, a `vnicType` that \
        cannot work, a name or description of over 255 characters, or the name of another port. \
        More than ten address pairs only warn, since a cloud can raise that limit.",
    why: "Neutron or Nova refuses the port, or the provider takes one port for both, and the Machine \
        stays in Provisioning.",
    remedy: "Correct the value.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "ports: [{networkID: 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d01, allowedAddressPairs: [{ipAddress: 10.0.0.256}]}]",
        field: "ports[0].allowedAddressPairs[0].ipAddress",
        good: "ports: [{networkID: 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d01, allowedAddressPairs: [{ipAddress: 10.0.0.0/24}]}]",
    },
    check: Check::OpenStack(check),
};

const VNIC_TYPES: [&str; 9] = [
    "normal",
    "direct",
    "direct-physical",
    "macvtap",
    "baremetal",
    "virtio-forwarder",
    "smart-nic",
    "vdpa",
    "remote-managed",
];
const DEFAULT_MAX_PAIRS: usize = 10;
/// Of the name that the API server generates for a set's Machine.
const MAX_GENERATED_NAME: usize = 63;

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let ports = spec.ports_on(cx.input.cluster);
    for port in &ports {
        check_vnic_type(port, cx);
        if let Some(entry) = port.explicit {
            check_entry(port, entry, cx);
            check_pairs(port, cx);
        }
    }
    check_names(&ports, cx);
    Ok(())
}

fn refuse(cx: &mut Context<'_>, entry: &str, key: &str, value: &str, fault: &str) {
    cx.report(&format!("{entry}.{key}"), value, format!("{} {fault}", quoted(value)));
}

fn check_vnic_type(port: &machine_api::openstack::PlannedPort<'_>, cx: &mut Context<'_>) {
    let fault = match port.vnic_type {
        kind if kind.is_empty() || VNIC_TYPES.contains(&kind) => return,
        "accelerator-direct" | "accelerator-direct-physical" => {
            "needs a device profile, which the provider cannot set".to_owned()
        }
        _ => format!("is not one of {}", VNIC_TYPES.join(", ")),
    };
    refuse(cx, &port.field, "vnicType", port.vnic_type, &fault);
}

fn check_entry(
    port: &machine_api::openstack::PlannedPort<'_>,
    entry: &machine_api::openstack::PortParam,
    cx: &mut Context<'_>,
) {
    if !is_mac_or_unset(&entry.mac_address) {
        refuse(cx, &port.field, "macAddress", &entry.mac_address, "is not a MAC address");
    }
    for address in &port.addresses {
        if !address.ip.is_empty() && address.ip.parse::<IpAddr>().is_err() {
            refuse(cx, &address.field, "ipAddress", address.ip, "is not an IP address");
        }
    }
    if entry.description.chars().count() > MAX_NEUTRON_CHARS {
        let fault = format!("is longer than {MAX_NEUTRON_CHARS} characters");
        refuse(cx, &port.field, "description", &entry.description, &fault);
    }
    let name = shortest_machine_name(cx.input.object) + 1 + entry.name_suffix.chars().count();
    if name > MAX_NEUTRON_CHARS && cx.input.cluster.has(Behaviour::OpenStackNumbersPorts) {
        let fault = format!("makes the port's name longer than {MAX_NEUTRON_CHARS} characters");
        refuse(cx, &port.field, "nameSuffix", &entry.name_suffix, &fault);
    }
}

fn shortest_machine_name(object: &Object) -> usize {
    match object.kind {
        Kind::Machine => object.metadata.name.len(),
        Kind::MachineSet => MAX_GENERATED_NAME.min(object.metadata.name.len() + "-xxxxx".len()),
        Kind::ControlPlaneMachineSet => "x-xxxxx-0".len(),
    }
}

fn check_pairs(port: &machine_api::openstack::PlannedPort<'_>, cx: &mut Context<'_>) {
    let (pairs, mut seen) = (port.address_pairs(cx.input.cluster), BTreeSet::new());
    let list = || format!("{}.allowedAddressPairs", port.field);
    for (index, &(ip, mac)) in pairs.iter().enumerate() {
        let pair = format!("{}[{index}]", list());
        if ip.parse::<IpAddr>().is_err() && os::Range::parse(ip).is_none() {
            refuse(cx, &pair, "ipAddress", ip, "is not an IP address or range");
        } else if !seen.insert((ip, mac)) {
            refuse(cx, &pair, "ipAddress", ip, "is in the list twice");
        }
        if !is_mac_or_unset(mac) {
            refuse(cx, &pair, "macAddress", mac, "is not a MAC address");
        }
    }
    if pairs.len() > DEFAULT_MAX_PAIRS {
        let message =
            format!("has {} pairs; by default Neutron allows {DEFAULT_MAX_PAIRS}", pairs.len());
        cx.report(&list(), "", message).certain_if(false);
    }
}

/// The provider reuses a port of the same name on the same network.
fn check_names(ports: &[machine_api::openstack::PlannedPort<'_>], cx: &mut Context<'_>) {
    let is_suffixed = |port: &machine_api::openstack::PlannedPort<'_>| {
        port.explicit.is_some_and(|entry| !entry.name_suffix.is_empty())
    };
    let are_numbered = cx.input.cluster.has(Behaviour::OpenStackNumbersPorts);
    let mut namesakes: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (index, port) in ports.iter().enumerate().filter(|(_, it)| are_numbered || is_suffixed(it))
    {
        namesakes.entry(port.name_suffix(index)).or_default().push(port);
    }
    for (suffix, ports) in namesakes.iter().filter(|(_, ports)| ports.len() > 1) {
        let mut on_network = BTreeMap::new();
        for &port in ports {
            let given = port.network.as_ref().and_then(|(_, filter)| filter.get("id"));
            let found = || PortLookups::of(port, cx).network_id().map(str::to_owned);
            let Some(network) = given.map(str::to_owned).or_else(found) else { continue };
            if let Some(earlier) = on_network.insert(network, port) {
                let named = if is_suffixed(port) { port } else { earlier };
                let fault = "is used twice on one network; a port without a suffix has its index";
                refuse(cx, &named.field, "nameSuffix", suffix, fault);
            }
        }
    }
}

fn is_mac_or_unset(text: &str) -> bool {
    text.is_empty() || os::Mac::parse(text).is_some()
}
