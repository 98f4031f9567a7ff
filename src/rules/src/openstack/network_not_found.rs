use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-network-not-found",
    action: Action::Deny,
    what: "A network id does not exist, or a network filter matches nothing. A network that the \
        cluster has yet to get is not missing.",
    why: "No port can be created, and the Machine stays in Provisioning.",
    remedy: "Name a network from `openstack network list`.",
    example: Example {
        bad: "networks: [{filter: {name: demo-x7k2p-openshit}}]",
        field: "networks[0].filter",
        good: "networks: [{filter: {name: demo-x7k2p-openshift}}]",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for found in lookup::of_ports(plan, cx) {
        if found.wanted == os::Wanted::Network
            && found.all() == Some(&[])
            && lookup::is_missing(plan, &found.path, cx)
        {
            let existing = cx.hint(os::Networks(os::Filter::default()));
            lookup::report_unmatched(cx, &found.path, "network", &found.filter, &existing);
        }
    }
    Ok(())
}
