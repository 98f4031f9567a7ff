use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-floating-ip-not-found",
    action: Action::Deny,
    what: "`floatingIP` is not one of the project's floating IPs. Before OpenShift 4.11 this only \
        warns.",
    why: "The provider creates the server, and then panics at every reconcile. The Machine stays \
        in Provisioning.",
    remedy: "Remove floatingIP, or name an address from `openstack floating ip list`.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewMachine,
        bad: "spec: {providerSpec: {value: {floatingIP: 192.0.2.100}}}",
        field: "spec.providerSpec.value.floatingIP",
        good: "spec: {providerSpec: {value: {floatingIP: null}}}",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let wanted = super::resolve::wanted_floating_ip(spec, cx)?;
    let existing = cx.need("floatingIP", os::FloatingIps)?;
    if existing.iter().all(|address| address != wanted) {
        let panics = !cx.input.cluster.has(Behaviour::OpenStackAttachesFloatingIp);
        cx.not_found("floatingIP", "floating IP", wanted, existing.iter().map(String::as_str))
            .certain_if(panics);
    }
    Ok(())
}
