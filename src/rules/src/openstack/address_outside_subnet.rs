use std::net::IpAddr;

use ipnet::IpNet;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-address-outside-subnet",
    action: Action::Deny,
    what: "A port's fixed IP is not one that its subnet gives out: it is outside the range, it is \
        the network or broadcast address, or the subnet derives addresses from MAC addresses.",
    why: "Neutron refuses the port, and the Machine stays in Provisioning.",
    remedy: "Use a host address of that subnet, or another subnet.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewMachine,
        bad: "spec: {providerSpec: {value: {ports: [{fixedIPs: [{subnetID: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a02, ipAddress: 172.16.1.9}]}]}}}",
        field: "spec.providerSpec.value.ports[0].fixedIPs[0].ipAddress",
        good: "spec: {providerSpec: {value: {ports: [{fixedIPs: [{subnetID: a85e3f72-94c6-4b18-8d07-2f6b1e4c7a02, ipAddress: 172.16.0.9}]}]}}}",
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for port in plan.ports.value.iter().filter(|port| port.is_explicit) {
        let mac = os::Mac::parse(&port.mac_address.value);
        for lookup in port.resolve(cx).lookups {
            let fixed = port.fixed_ips.iter().find(|fixed| fixed.subnet.path == lookup.path);
            if let Some(fixed) = fixed
                && let Ok(ip) = fixed.address.value.parse()
                && let Some(subnet) = subnet_for(ip, &lookup)
                // An inventory may leave the range out.
                && let Ok(range) = subnet.cidr.parse()
                && let Some(fault) = fault(ip, range, subnet)
            {
                // Neutron means to allow the derived address itself, though Zed allocates it twice.
                let is_derived =
                    matches!(ip, IpAddr::V6(v6) if mac.is_some_and(|it| it.yields(v6)));
                cx.report(&fixed.address.path, ip, format!("{ip} {fault}"))
                    .certain_if(!(is_derived && range.contains(&ip)));
            }
        }
    }
    Ok(())
}

/// Where the port names none, Neutron takes the subnet whose range has the address.
fn subnet_for<E>(ip: IpAddr, lookup: &os::Matches<E>) -> Option<&os::NeutronResource> {
    if lookup.wanted != os::Wanted::AnySubnet {
        return lookup.only();
    }
    let all = lookup.all()?;
    let may_hold =
        |it: &&os::NeutronResource| it.cidr.parse().ok().is_none_or(|it: IpNet| it.contains(&ip));
    let of_its_version = all.iter().find(|it| it.is_ipv6() == ip.is_ipv6());
    all.iter().find(may_hold).or(of_its_version).or(all.first())
}

fn fault(ip: IpAddr, range: IpNet, subnet: &os::NeutronResource) -> Option<String> {
    let os::NeutronResource { id, cidr, .. } = subnet;
    if !range.contains(&ip) {
        Some(format!("is outside {cidr}, the range of subnet {id}"))
    } else if subnet.derives_addresses() {
        Some(format!("cannot be chosen: subnet {id} derives addresses from MAC addresses"))
    } else {
        os::reserved_end(range, ip)
            .map(|end| format!("is the {end} address of subnet {id}, {cidr}"))
    }
}
