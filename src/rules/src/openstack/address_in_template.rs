use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-address-in-template",
    action: Action::Deny,
    what: "A template has a floating IP, a fixed IP or a MAC address. With at most one replica \
        this only warns.",
    why: "Only one Machine can hold the address. The others stay in Provisioning, or take it \
        from each other.",
    remedy: "Remove the address from the template, or create single Machines.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "floatingIP: 192.0.2.10",
        field: "floatingIP",
        good: "floatingIP: null",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let (object, cluster) = (cx.input.object, cx.input.cluster);
    if object.kind == Kind::Machine {
        return Ok(());
    }
    let mut single = |field: &str, address: &str| {
        if !address.is_empty() {
            cx.report(
                field,
                address,
                format!("{} can belong to one Machine only", quoted(address)),
            )
            .certain_if(object.wanted_machines() > 1);
        }
    };
    single("floatingIP", &spec.floating_ip);
    for (field, address) in spec
        .ports_on(cluster)
        .iter()
        .flat_map(machine_api::openstack::PlannedPort::chosen_addresses)
    {
        single(&field, address);
    }
    Ok(())
}
