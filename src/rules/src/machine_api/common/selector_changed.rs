use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "selector-changed",
    action: Action::Deny,
    what: "A MachineSet's selector is changed.",
    why: "Machines that no longer match are orphaned, and the set creates new ones beside them.",
    remedy: "Create a new MachineSet and scale this one down.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::MachineSetEdit,
        bad: "spec: {selector: {matchLabels: {machine.openshift.io/cluster-api-machine-role: worker}}}",
        field: "spec.selector",
        good: "spec: {replicas: 1}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    if cx.input.old().is_some_and(|old| {
        old.kind == Kind::MachineSet && old.machine_api().selector != object.machine_api().selector
    }) {
        cx.report("spec.selector", "", "is immutable");
    }
    Ok(())
}
