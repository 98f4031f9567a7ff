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

fn check(spec: &os::Spec, cx: &mut Context<'_>) -> Checked {
    let explicit = spec.ports.iter().position(|port| port.trunk == Some(true));
    let field = match explicit {
        Some(index) => format!("ports[{index}].trunk"),
        None if spec.trunk && spec.planned_ports().iter().any(|port| port.trunk) => {
            "trunk".to_owned()
        }
        None => return Ok(()),
    };
    if !cx.need(&field, os::NetworkExtensions)?.iter().any(|alias| alias == "trunk") {
        cx.report(&field, "", "is true, but this cloud's Neutron does not support trunks");
    }
    Ok(())
}
