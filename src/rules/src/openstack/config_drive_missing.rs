use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-config-drive-missing",
    action: Action::Warn,
    what: "Every subnet of a server that boots with Ignition is IPv6, and it has no config \
        drive. Cluster API's and HyperShift's servers are not checked.",
    why: "Ignition asks the metadata service for the user data over IPv4. The server starts, and \
        never becomes a Node. A cloud or an image can force a config drive, so this only warns.",
    remedy: "Turn the config drive on.",
    example: Example {
        bad: "networks: [{filter: {name: edge}}]",
        field: "configDrive",
        good: "networks: [{filter: {name: edge}}]\nconfigDrive: true",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if !plan.boots_with_ignition || plan.config_drive.value || cx.input.was_launched {
        return Ok(());
    }
    let mut names = Vec::new();
    for lookup in super::lookup::of_ports(plan, cx) {
        // What is unknown, missing or ambiguous may have been meant to be IPv4.
        let subnets = match (lookup.wanted, lookup.all().unwrap_or_default()) {
            (os::Wanted::Network, [_]) => continue,
            (os::Wanted::Subnet, all @ [_]) | (os::Wanted::AnySubnet, all @ [_, ..]) => all,
            _ => return Ok(()),
        };
        if !subnets.iter().all(os::NeutronResource::is_ipv6) {
            return Ok(());
        }
        names.extend(subnets.iter().map(|subnet| quoted(&subnet.name)));
    }
    if !names.is_empty() {
        let message = format!(
            "is off, and Ignition cannot reach the metadata service with only IPv6 subnets: {}",
            listed(&names)
        );
        cx.report(&plan.config_drive.path, "", message);
    }
    Ok(())
}
