use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "selector-empty",
    action: Action::Deny,
    what: "A MachineSet's selector is empty.",
    why: "The controller never reconciles such a set, and the selector cannot be edited \
        afterwards.",
    remedy: "Select on the cluster and machineset labels of the template.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachineSet,
        bad: "spec: {selector: {matchLabels: null}}",
        field: "spec.selector",
        good: "spec: {selector: {matchLabels: {machine.openshift.io/cluster-api-machineset: worker-a}}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    if object.kind == Kind::MachineSet
        && object.machine_api().selector.is_empty()
        && object.decode_issues.is_empty()
    {
        cx.report("spec.selector", "", "is empty");
    }
    Ok(())
}
