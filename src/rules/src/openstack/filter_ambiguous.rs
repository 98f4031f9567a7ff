use machineguard_model::openstack::Wanted;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-filter-ambiguous",
    action: Action::Deny,
    what: "A network or subnet filter matches more than one.",
    why: "The provider needs exactly one, and the Machine stays in Provisioning. Before OpenShift \
        4.11 it makes a port for each, so there this only warns.",
    remedy: "Narrow the filter, or use an id.",
    example: Example {
        bad: "networks: [{subnets: [{filter: {ipVersion: 4}}]}]",
        field: "networks[0].subnets[0]",
        good: "networks: [{subnets: [{filter: {ipVersion: 4, name: demo-x7k2p-nodes}}]}]",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for lookup in super::lookup::of_ports(plan, cx) {
        let Some(found @ [_, _, ..]) = lookup.all() else { continue };
        let noun = match lookup.wanted {
            Wanted::Network => "networks",
            Wanted::Subnet => "subnets",
            Wanted::AnySubnet => continue,
        };
        let (ids, filter) = (listed(found.iter().map(|resource| &resource.id)), &lookup.filter);
        let message = format!("{} {noun} in {} match {filter}: {ids}", found.len(), cx.place());
        cx.report(&lookup.path, filter, message).certain_if(!plan.takes_every_match);
    }
    Ok(())
}
