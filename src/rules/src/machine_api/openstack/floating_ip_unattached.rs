use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-floating-ip-unattached",
    action: Action::Warn,
    what: "A Machine has a `floatingIP` that is not among the addresses in its status, on \
        OpenShift 4.11 or later.",
    why: "The stock provider panics whenever it tries to attach the address, and a new Machine \
        stays in Provisioning until someone else does.",
    remedy: "Remove floatingIP, and attach the address with `openstack server add floating ip`.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::LiveWorkerSpecEdit,
        bad: "floatingIP: 192.0.2.10",
        field: "floatingIP",
        good: "floatingIP: null",
    },
    check: Check::OpenStackSpec(check),
};

fn check(spec: &OpenStackSpec, cx: &mut Context<'_>) -> Checked {
    let Some(wanted) = spec.wanted_floating_ip(cx.input.object) else { return Ok(()) };
    if cx.input.object.kind != Kind::Machine
        || cx.input.cluster.has(Behaviour::OpenStackAttachesFloatingIp)
    {
        return Ok(());
    }
    // One that is known not to exist is another rule's.
    let existing = cx.ask(os::FloatingIps).ok().flatten();
    if existing.is_none_or(|existing| existing.iter().any(|address| address == wanted)) {
        let message = format!("the stock provider cannot attach {}, and may crash", quoted(wanted));
        cx.report("floatingIP", wanted, message);
    }
    Ok(())
}
