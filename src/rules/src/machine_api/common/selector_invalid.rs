use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "selector-invalid",
    action: Action::Deny,
    what: "A MachineSet's selector is not a valid label selector.",
    why: "The controller cannot list the set's Machines.",
    remedy: "Correct the selector.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachineSet,
        bad: "spec: {selector: {matchExpressions: [{key: spot, operator: Absent}]}}",
        field: "spec.selector",
        good: "spec: {selector: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    if let Some(fault) = object.machine_api().selector.fault() {
        cx.report("spec.selector", &fault, &fault);
    }
    Ok(())
}
