use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use super::MAX_NEUTRON_CHARS;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-port-invalid",
    action: Action::Deny,
    what: "A port has a malformed IP or MAC address, an address pair twice, a vNIC type that \
        cannot work, a name or description of over 255 characters, or the name of another port. \
        More than ten address pairs only warn, since a cloud can raise that limit.",
    why: "Neutron or Nova refuses the port, or the provider takes one port for both, and the Machine \
        stays in Provisioning.",
    remedy: "Correct the value.",
    example: Example {
        bad: "ports: [{networkID: 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d01, allowedAddressPairs: [{ipAddress: 10.0.0.256}]}]",
        field: "ports[0].allowedAddressPairs[0].ipAddress",
        good: "ports: [{networkID: 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d01, allowedAddressPairs: [{ipAddress: 10.0.0.0/24}]}]",
        ..Example::NEW_OPENSTACK_SPEC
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

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for port in &plan.ports.value {
        check_vnic_type(port, cx);
        if port.is_explicit {
            check_settings(port, &plan.port_names, cx);
            check_pairs(port, cx);
        }
    }
    check_names(plan, cx);
    Ok(())
}

fn check_vnic_type(port: &os::PlannedPort, cx: &mut PlanContext<'_>) {
    let (path, kind) = (&port.vnic_type.path, port.vnic_type.value.as_str());
    if !matches!(kind, "accelerator-direct" | "accelerator-direct-physical") {
        cx.require_one_of(path, kind, &VNIC_TYPES);
    } else if !port.has_device_profile {
        cx.refuse(path, kind, "needs a device profile, and the provider sends none");
    }
}

fn check_settings(port: &os::PlannedPort, names: &os::PortNames, cx: &mut PlanContext<'_>) {
    check_mac(&port.mac_address, cx);
    for address in port.fixed_ips.iter().map(|fixed| &fixed.address) {
        if address.is_set() && address.value.parse::<IpAddr>().is_err() {
            cx.refuse(&address.path, &address.value, "is not an IP address");
        }
    }
    if port.description.value.chars().count() > MAX_NEUTRON_CHARS {
        cx.refuse(
            &port.description.path,
            &port.description.value,
            &format!("is longer than {MAX_NEUTRON_CHARS} characters"),
        );
    }
    let name = names.shortest_machine_name + 1 + port.name_suffix.value.chars().count();
    if name > MAX_NEUTRON_CHARS && names.are_numbered {
        let fault = format!("makes the port's name longer than {MAX_NEUTRON_CHARS} characters");
        cx.refuse(&port.name_suffix.path, &port.name_suffix.value, &fault);
    }
}

fn check_pairs(port: &os::PlannedPort, cx: &mut PlanContext<'_>) {
    let (pairs, mut seen) = (port.sent_pairs(), BTreeSet::new());
    for os::AddressPair { ip, mac } in pairs {
        if ip.value.parse::<IpAddr>().is_err() && ip.value.parse::<IpNet>().is_err() {
            cx.refuse(&ip.path, &ip.value, "is not an IP address or range");
        } else if !seen.insert((&ip.value, &mac.value)) {
            cx.refuse(&ip.path, &ip.value, "is in the list twice");
        }
        check_mac(mac, cx);
    }
    if pairs.len() > DEFAULT_MAX_PAIRS {
        let message =
            format!("has {} pairs; by default Neutron allows {DEFAULT_MAX_PAIRS}", pairs.len());
        cx.report(&port.address_pairs.path, "", message).certain_if(false);
    }
}

/// The provider reuses a port of the same name on the same network.
fn check_names(plan: &os::Plan, cx: &mut PlanContext<'_>) {
    let mut namesakes: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (index, port) in plan.ports.value.iter().enumerate() {
        if plan.port_names.are_numbered || port.name_suffix.is_set() {
            namesakes.entry(port.suffix_at(index)).or_default().push(port);
        }
    }
    for ports in namesakes.values().filter(|ports| ports.len() > 1) {
        let mut on_network = BTreeMap::new();
        for &port in ports {
            let given = port.network.as_ref().and_then(|network| network.value.get("id"));
            let network = given.map(str::to_owned).or_else(|| port.resolve(cx).network_id);
            if let Some(earlier) = network.and_then(|network| on_network.insert(network, port)) {
                let named = if port.name_suffix.is_set() { port } else { earlier };
                let fault = "is used twice on one network; a port without a suffix has its index";
                cx.refuse(&named.name_suffix.path, &named.name_suffix.value, fault);
            }
        }
    }
}

fn check_mac(mac: &Field, cx: &mut PlanContext<'_>) {
    if mac.is_set() && os::Mac::parse(&mac.value).is_none() {
        cx.refuse(&mac.path, &mac.value, "is not a MAC address");
    }
}
