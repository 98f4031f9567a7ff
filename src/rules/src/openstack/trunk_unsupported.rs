use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-trunk-unsupported",
    action: Action::Deny,
    what: "A trunk is asked for, and Neutron has no trunk extension.",
    why: "The provider refuses, and the Machine stays in Provisioning.",
    remedy: "Ask for no trunk.",
    example: Example {
        bad: "trunk: true",
        field: "trunk",
        good: "trunk: false",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let trunks = plan.ports.value.iter().filter(|port| port.trunk.value);
    // A port's own setting is named before the one that all ports share.
    let Some(port) = trunks.min_by_key(|port| !port.trunk.path.starts_with(&*port.path)) else {
        return Ok(());
    };
    if !cx.need(&port.trunk.path, os::NetworkExtensions)?.iter().any(|alias| alias == "trunk") {
        let message = "is true, but this cloud's Neutron does not support trunks";
        cx.report(&port.trunk.path, "", message);
    }
    Ok(())
}
