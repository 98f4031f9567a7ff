use machineguard_model::instance::Status;

use crate::machine_api::prelude::*;
use crate::shell_word;

pub static RULE: Rule = Rule {
    id: "instance-gone",
    action: Action::Deny,
    what: "A stored Machine's instance is deleted or terminated. No request is denied for this.",
    why: "The machine controller never launches a second instance for a Machine, and the \
        Machine's set does not replace it. A cluster of three masters stops when it loses two.",
    remedy: "Replace the Machine.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::StoredMachine,
        bad: "metadata: {annotations: {machine.openshift.io/instance-state: terminated}}",
        field: "spec.providerID",
        good: "metadata: {annotations: {machine.openshift.io/instance-state: running}}",
    },
    check: Check::Instance,
};

pub(super) fn remedy(machine: &Object, id: &str, status: &Status) -> String {
    match status.word.as_str() {
        "SOFT_DELETED" => {
            format!("Nova can still restore it: openstack server restore {}", shell_word(id))
        }
        _ => format!("It is never launched again. {}", super::replacement(machine)),
    }
}
