use super::resolve::{self, Wanted};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-filter-ambiguous",
    action: Action::Deny,
    what: "A network or subnet filter matches more than one.",
    why: "The provider needs exactly one, and the Machine stays in Provisioning. Before OpenShift \
        4.11 it makes a port for each, so there this only warns.",
    remedy: "Narrow the filter, or use an id.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "networks: [{subnets: [{filter: {ipVersion: 4}}]}]",
        field: "networks[0].subnets[0]",
        good: "networks: [{subnets: [{filter: {ipVersion: 4, name: demo-x7k2p-nodes}}]}]",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    for lookup in resolve::port_lookups(spec, cx).iter().filter(|lookup| lookup.found.len() > 1) {
        let noun = match lookup.wanted {
            Wanted::Network => "networks",
            Wanted::Subnet => "subnets",
            Wanted::AnySubnet => continue,
        };
        let ids = listed(lookup.found.iter().map(|resource| &resource.id));
        let message = format!(
            "{} {noun} in {} match {}: {ids}",
            lookup.found.len(),
            cx.place(),
            lookup.filter
        );
        let takes_all = cx.input.cluster.has(Behaviour::OpenStackTakesEveryMatch);
        cx.report(&lookup.field, &lookup.filter, message).certain_if(!takes_all);
    }
    Ok(())
}
