use machineguard_model::facts::{Cause, Unknown};

use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-network-missing",
    action: Action::Deny,
    what: "The server has no port, or a port has neither a network nor a subnet, and inherits \
        none from its cluster.",
    why: "The provider panics or gives up, and the Machine is stuck.",
    remedy: "Name a network or a subnet.",
    example: Example {
        bad: "networks: []",
        field: "networks",
        good: "networks: [{filter: {name: demo-x7k2p-openshift}}]",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path, value: ports } = &plan.ports;
    if ports.is_empty() {
        cx.report(path, "", "neither networks nor ports gives the server a port");
    }
    for port in ports.iter().filter(|it| it.network.is_none() && it.named_subnets().count() == 0) {
        if port.awaits_network {
            let unknown =
                Unknown::new(Cause::Unsupported, "the cluster's network is not known yet");
            cx.leave_unchecked(&port.path, unknown);
        } else {
            cx.report(&port.path, "", "names neither a network nor a subnet");
        }
    }
    Ok(())
}
