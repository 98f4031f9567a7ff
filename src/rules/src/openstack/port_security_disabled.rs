use super::resolve::PortLookups;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-port-security-disabled",
    action: Action::Deny,
    what: "A port would have security groups or allowed address pairs, on a network whose port \
        security is off. The provider adds the cluster's virtual IPs as pairs.",
    why: "Neutron refuses the port, and the Machine stays in Provisioning.",
    remedy: "Set portSecurity on that entry: false leaves out the groups and pairs, true keeps them.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "networks: [{filter: {name: radio}}]",
        field: "networks[0]",
        good: "networks: [{filter: {name: radio}, portSecurity: false}]",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let cluster = cx.input.cluster;
    for mut port in spec.ports_on(cluster) {
        let is_settable = cluster.has(match port.explicit {
            Some(_) => Behaviour::OpenStackReadsPortSecurityOfPorts,
            None => Behaviour::OpenStackCreatesWithPortSecurity,
        });
        if port.port_security.take().is_some() && is_settable {
            continue;
        }
        let inherits =
            port.explicit.is_none() || cluster.has(Behaviour::OpenStackPortsInheritGroups);
        let has_groups =
            !port.own_groups().is_empty() || (inherits && !spec.security_groups.is_empty());
        let what = match (has_groups, port.address_pairs(cluster).is_empty()) {
            (true, _) => "security groups",
            (_, false) if port.takes_virtual_ips => "the cluster's virtual IPs as address pairs",
            (_, false) => "address pairs",
            _ => continue,
        };
        let lookups = PortLookups::of(&port, cx);
        // The cluster's nodes have both, so their network is not worth a look-up of its own.
        if port.network.is_none() && lookups.is_on_cluster_subnet(cluster) {
            continue;
        }
        if let Ok(network) = lookups.network(&port.field, cx)
            && network.port_security == Some(false)
        {
            let name = quoted(&network.name);
            let message =
                format!("network {name} has no port security, so its port cannot have {what}");
            let fault = cx.report(&port.field, &network.id, message);
            if !is_settable {
                fault.remedy("Use an entry of ports without groups or pairs, or another network.");
            }
        }
    }
    Ok(())
}
