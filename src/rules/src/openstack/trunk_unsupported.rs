use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-trunk-unsupported",
    action: Action::Deny,
    what: "A trunk is asked for, and Neutron has no trunk extension.",
    why: "The provider refuses, and the Machine stays in Provisioning.",
    remedy: "Set trunk to false.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "trunk: true",
        field: "trunk",
        good: "trunk: false",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let ports = spec.ports_on(cx.input.cluster);
    let explicit = ports.iter().find(|port| port.explicit.is_some_and(|it| it.trunk == Some(true)));
    let field = match explicit {
        Some(port) => format!("{}.trunk", port.field),
        None if ports.iter().any(|port| port.trunk) => "trunk".to_owned(),
        None => return Ok(()),
    };
    if !cx.need(&field, os::NetworkExtensions)?.iter().any(|alias| alias == "trunk") {
        cx.report(&field, "", "is true, but this cloud's Neutron does not support trunks");
    }
    Ok(())
}
