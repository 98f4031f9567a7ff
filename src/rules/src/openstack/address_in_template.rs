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
        bad: "floatingIP: 192.0.2.10",
        field: "floatingIP",
        good: "floatingIP: null",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if cx.input.replicas_field.is_none() {
        return Ok(());
    }
    let of_ports = plan.ports.value.iter().flat_map(os::PlannedPort::chosen_addresses);
    let is_shared = cx.input.wanted_machines > 1;
    for address in [&plan.floating_ip].into_iter().filter(|it| it.is_set()).chain(of_ports) {
        let message = format!("{} can belong to one Machine only", quoted(&address.value));
        cx.report(&address.path, &address.value, message).certain_if(is_shared);
    }
    Ok(())
}
