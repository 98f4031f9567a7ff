use machineguard_model::openstack::Wanted;

use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-subnet-not-found",
    action: Action::Deny,
    what: "A subnet id or filter matches nothing on the port's network, or that network has no \
        subnet at all. A subnet that the cluster has yet to get is not missing.",
    why: "The port gets no address, and the Machine stays in Provisioning.",
    remedy: "Name a subnet from `openstack subnet list`.",
    example: Example {
        bad: "networks: [{subnets: [{filter: {name: demo-x7k2p-node}}]}]",
        field: "networks[0].subnets[0]",
        good: "networks: [{subnets: [{filter: {tags: openshiftClusterID=demo-x7k2p}}]}]",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let lookups = lookup::of_ports(plan, cx);
    for found in lookups.iter().filter(|it| it.all() == Some(&[])) {
        match found.wanted {
            Wanted::Network => {}
            _ if !lookup::is_missing(plan, &found.path, cx) => {}
            Wanted::Subnet => {
                let existing = cx.hint(os::Subnets(os::Filter::default()));
                lookup::report_unmatched(cx, &found.path, "subnet", &found.filter, &existing);
            }
            Wanted::AnySubnet => {
                let network = found.filter.get("network_id").unwrap_or_default();
                cx.report(&found.path, network, format!("network {network} has no subnet, and Nova refuses a port without an address"))
                .remedy("Create a subnet on it, or use another network.");
            }
        }
    }
    Ok(())
}
