use crate::prelude::*;
use std::collections::BTreeSet;
use std::net::IpAddr;

pub static RULE: Rule = Rule {
    id: "openstack-port-invalid",
    action: Action::Deny,
    what: "A port has a malformed IP or MAC address, an unknown `vnicType`, or a name suffix that another port has.",
    why: "Neutron refuses the port, or the provider takes one port for both, and the Machine \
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

const VNIC_TYPES: [&str; 11] = [
    "normal",
    "direct",
    "direct-physical",
    "macvtap",
    "baremetal",
    "virtio-forwarder",
    "smart-nic",
    "vdpa",
    "remote-managed",
    "accelerator-direct",
    "accelerator-direct-physical",
];

fn check(spec: &os::Spec, cx: &mut Context<'_>) -> Checked {
    let user_managed_load_balancer = cx.situation.cluster.user_managed_load_balancer;
    let mut suffixes = BTreeSet::new();
    for (index, port) in spec.ports.iter().enumerate() {
        let mut require = |valid: bool, key: String, value: &str, fault: &str| {
            if !valid {
                cx.report(
                    &format!("ports[{index}].{key}"),
                    value,
                    format!("{} {fault}", quoted(value)),
                );
            }
        };
        // The provider reuses a port of the same name on the same network.
        let distinct = port.name_suffix.is_empty()
            || port.network_id.is_empty()
            || suffixes.insert((&port.network_id, &port.name_suffix));
        require(
            distinct,
            "nameSuffix".to_owned(),
            &port.name_suffix,
            "is used twice on one network",
        );
        require(
            is_mac_or_unset(&port.mac_address),
            "macAddress".to_owned(),
            &port.mac_address,
            "is not a MAC address",
        );
        for (index, fixed) in port.fixed_ips.iter().enumerate() {
            let valid = fixed.ip_address.is_empty() || fixed.ip_address.parse::<IpAddr>().is_ok();
            require(
                valid,
                format!("fixedIPs[{index}].ipAddress"),
                &fixed.ip_address,
                "is not an IP address",
            );
        }
        // The provider sends no pairs where port security is off, or the load balancer is the user's.
        let sends_pairs = port.port_security != Some(false) && !user_managed_load_balancer;
        for (index, pair) in port.allowed_address_pairs.iter().enumerate().filter(|_| sends_pairs) {
            let key = |name| format!("allowedAddressPairs[{index}].{name}");
            require(
                is_address_or_range(&pair.ip_address),
                key("ipAddress"),
                &pair.ip_address,
                "is not an IP address or range",
            );
            require(
                is_mac_or_unset(&pair.mac_address),
                key("macAddress"),
                &pair.mac_address,
                "is not a MAC address",
            );
        }
    }
    for port in spec
        .planned_ports()
        .iter()
        .filter(|port| !port.vnic_type.is_empty() && !VNIC_TYPES.contains(&port.vnic_type))
    {
        let message = format!("{} is not one of {}", quoted(port.vnic_type), VNIC_TYPES.join(", "));
        cx.report(&format!("{}.vnicType", port.field), port.vnic_type, message);
    }
    Ok(())
}

/// Twelve hexadecimal digits, in any of the groupings that Neutron takes.
fn is_mac_or_unset(text: &str) -> bool {
    let groups: Vec<&str> = text.split([':', '-', '.']).collect();
    let width = 12 / groups.len().max(1);
    let fits = |group: &&str| {
        (1..=width).contains(&group.len()) && group.chars().all(|c| c.is_ascii_hexdigit())
    };
    text.is_empty() || (matches!(groups.len(), 1 | 2 | 3 | 6) && groups.iter().all(fits))
}

fn is_address_or_range(text: &str) -> bool {
    let (address, prefix) = text.split_once('/').unwrap_or((text, "0"));
    let longest = |address: IpAddr| if address.is_ipv4() { 32 } else { 128 };
    address
        .parse()
        .is_ok_and(|address| prefix.parse::<u8>().is_ok_and(|prefix| prefix <= longest(address)))
}
