use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-floating-ip-not-found",
    action: Action::Deny,
    what: "The floating IP is not one of the project's. Before OpenShift 4.11 this only warns.",
    why: "The provider creates the server, and then panics at every reconcile. The Machine stays \
        in Provisioning.",
    remedy: "Remove it, or name an address from `openstack floating ip list`.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewMachine,
        bad: "spec: {providerSpec: {value: {floatingIP: 192.0.2.100}}}",
        field: "spec.providerSpec.value.floatingIP",
        good: "spec: {providerSpec: {value: {floatingIP: null}}}",
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let wanted = &plan.floating_ip;
    if wanted.is_set() {
        let existing = cx.need(&wanted.path, os::FloatingIps)?;
        if !existing.contains(&wanted.value) {
            cx.not_found(wanted, "floating IP", existing.iter().map(String::as_str))
                .certain_if(plan.crashes_without_floating_ip);
        }
    }
    Ok(())
}
