use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-port-security-disabled",
    action: Action::Deny,
    what: "A port would have security groups or allowed address pairs, on a network whose port \
        security is off. The Machine API's provider adds the cluster's virtual IPs as pairs, and \
        Cluster API's adds the managed group. Cluster API's also refuses a port that has groups \
        of its own and turns port security off.",
    why: "Neutron refuses the port, and the Machine stays in Provisioning.",
    remedy: "Set that port's own port security: off leaves out the groups and pairs, on keeps \
        them.",
    example: Example {
        bad: "networks: [{filter: {name: radio}}]",
        field: "networks[0]",
        good: "networks: [{filter: {name: radio}, portSecurity: false}]",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for port in &plan.ports.value {
        if port.refuses_unsent_groups && port.is_unsecured() && !port.security_groups.is_empty() {
            let message = "turns port security off, and the port has security groups";
            cx.report(&port.port_security.path, "", message)
                .remedy("Remove the port's groups, or leave its port security on.");
        }
        let is_settable = port.is_created_with_port_security;
        if port.port_security.value.is_some() && is_settable {
            continue;
        }
        let has_groups = !port.security_groups.is_empty()
            || (port.inherits_groups && !plan.security_groups.is_empty());
        let what = match (has_groups, port.address_pairs.value.is_empty()) {
            (true, _) => "security groups",
            (_, false) if port.takes_virtual_ips => "the cluster's virtual IPs as address pairs",
            (_, false) => "address pairs",
            _ => continue,
        };
        let found = port.resolve(cx);
        // The cluster's nodes have both, so their network is not worth a look-up of its own.
        if port.network.is_none() && lookup::is_on_cluster_subnet(&found, plan) {
            continue;
        }
        if let Ok(network) = lookup::network(&found, &port.path, cx)
            && network.port_security == Some(false)
        {
            let name = quoted(&network.name);
            let message =
                format!("network {name} has no port security, so its port cannot have {what}");
            let fault = cx.report(&port.path, &network.id, message);
            if !is_settable {
                fault.remedy("Use an entry of ports without groups or pairs, or another network.");
            }
        }
    }
    Ok(())
}
