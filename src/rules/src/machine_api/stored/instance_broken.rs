use crate::machine_api::prelude::*;
use crate::shell_word;

pub static RULE: Rule = Rule {
    id: "instance-broken",
    action: Action::Deny,
    what: "Nova holds a stored Machine's server in the state `ERROR`. No request is denied for this.",
    why: "No controller repairs or replaces such a server, and it still counts against the quota.",
    remedy: "Mend what Nova's fault names. Then reboot the server if it once ran, or else \
        replace the Machine.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::StoredMachine,
        bad: "metadata: {annotations: {machine.openshift.io/instance-state: ERROR}}",
        field: "spec.providerID",
        good: "metadata: {annotations: {machine.openshift.io/instance-state: ACTIVE}}",
    },
    check: Check::Instance,
};

pub(super) fn remedy(machine: &Object, id: &str) -> String {
    // Nova refuses to reboot a server that never launched.
    match machine.raw.pointer("/status/nodeRef/name") {
        Some(_) => format!(
            "Mend the fault, then reboot it: openstack server reboot --hard {}",
            shell_word(id)
        ),
        None => format!("Mend the fault first. {}", super::replacement(machine)),
    }
}
