use std::collections::BTreeMap;
use std::net::IpAddr;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-address-outside-subnet",
    action: Action::Deny,
    what: "A port's fixed IP is not in the range of its subnet.",
    why: "Neutron refuses the port, and the Machine stays in Provisioning.",
    remedy: "Use an address in that range, or another subnet.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewMachine,
        bad: "spec: {providerSpec: {value: {ports: [{fixedIPs: [{subnetID: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a02, ipAddress: 172.16.1.9}]}]}}}",
        field: "spec.providerSpec.value.ports[0].fixedIPs[0].ipAddress",
        good: "spec: {providerSpec: {value: {ports: [{fixedIPs: [{subnetID: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a02, ipAddress: 172.16.0.9}]}]}}}",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &os::Spec, cx: &mut Context<'_>) -> Checked {
    let (ports, lookups) = (spec.planned_ports(), super::resolve::port_lookups(spec, cx));
    let subnets: BTreeMap<&str, &[_]> =
        lookups.iter().map(|lookup| (lookup.field.as_str(), lookup.found.as_slice())).collect();
    for address in ports.iter().flat_map(|port| &port.addresses) {
        let Ok(ip) = address.ip.parse() else { continue };
        if let Some([subnet]) = subnets.get(address.field.as_str())
            && contains(&subnet.cidr, ip) == Some(false)
        {
            let message =
                format!("{ip} is outside {}, the range of subnet {}", subnet.cidr, subnet.id);
            cx.report(&format!("{}.ipAddress", address.field), ip, message);
        }
    }
    Ok(())
}

/// `None` if `cidr` is no range, as in an inventory that leaves it out.
fn contains(cidr: &str, ip: IpAddr) -> Option<bool> {
    let (base, prefix) = cidr.split_once('/')?;
    let shared_bits = match (base.parse().ok()?, ip) {
        (IpAddr::V4(base), IpAddr::V4(ip)) => (base.to_bits() ^ ip.to_bits()).leading_zeros(),
        (IpAddr::V6(base), IpAddr::V6(ip)) => (base.to_bits() ^ ip.to_bits()).leading_zeros(),
        _ => return Some(false),
    };
    Some(shared_bits >= prefix.parse().ok()?)
}
