use super::resolve::{self, Wanted};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-network-not-found",
    action: Action::Deny,
    what: "A network id does not exist, or a network filter matches nothing.",
    why: "No port can be created, and the Machine stays in Provisioning.",
    remedy: "Name a network from `openstack network list`.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "networks: [{filter: {name: demo-x7k2p-openshit}}]",
        field: "networks[0].filter",
        good: "networks: [{filter: {name: demo-x7k2p-openshift}}]",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    for lookup in resolve::port_lookups(spec, cx)
        .iter()
        .filter(|lookup| lookup.wanted == Wanted::Network && lookup.found.is_empty())
    {
        let existing = cx.hint(os::Networks(os::Filter::default()));
        resolve::report_unmatched(cx, &lookup.field, "network", &lookup.filter, &existing);
    }
    Ok(())
}
