use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-floating-ip-unattached",
    action: Action::Warn,
    what: "A Machine has a `floatingIP` that is not among the addresses in its status.",
    why: "The stock provider tries to attach it at every reconcile, by a path that its source marks \
        as not working and that can crash the machine controller.",
    remedy: "Remove floatingIP, and attach the address with `openstack server add floating ip`.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::LiveWorkerSpecEdit,
        bad: "floatingIP: 192.0.2.10",
        field: "floatingIP",
        good: "floatingIP: null",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &os::Spec, cx: &mut Context<'_>) -> Checked {
    let (object, wanted) = (cx.situation.object, &spec.floating_ip);
    if object.kind == Kind::Machine
        && !wanted.is_empty()
        && object.status.addresses.iter().all(|has| has.address != *wanted)
    {
        let message = format!("the stock provider cannot attach {}, and may crash", quoted(wanted));
        cx.report("floatingIP", wanted, message);
    }
    Ok(())
}
