use crate::machine_api::metadata;
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "node-metadata-invalid",
    action: Action::Warn,
    what: "A label or an annotation for the Node is one that Kubernetes does not allow.",
    why: "The API server refuses the one update that gives the Node its labels, annotations and \
        taints. The Machine runs, and its Node joins with none of them.",
    remedy: "Correct it. Free text can go in the value of an annotation.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachine,
        bad: "spec: {metadata: {labels: {'node-role.kubernetes.io/infra ': ''}}}",
        field: "spec.metadata.labels[node-role.kubernetes.io/infra ]",
        good: "spec: {metadata: {labels: {node-role.kubernetes.io/infra: ''}}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    for fault in metadata::faults("spec.metadata", &object.machine_api().machine.metadata) {
        cx.report(&object.kind.machine_field(&fault.field), fault.value, fault.message);
    }
    Ok(())
}
