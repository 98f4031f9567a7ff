use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "selector-mismatch",
    action: Action::Deny,
    what: "A set's selector does not match its template's labels.",
    why: "The set would not recognise the Machines that it creates.",
    remedy: "Give the template every label that the selector asks for.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachineSet,
        bad: "spec: {template: {metadata: {labels: {machine.openshift.io/cluster-api-machineset: other}}}}",
        field: "spec.template.metadata.labels",
        good: "spec: {template: {metadata: {labels: {team: payments}}}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    let (selector, labels) = (&object.machine_api().selector, &object.machine_metadata().labels);
    if !selector.matches(labels) && selector.fault().is_none() {
        let unmet =
            selector.match_labels.iter().find(|(key, value)| labels.get(*key) != Some(value));
        let wanted = unmet.map_or_else(
            || "its matchExpressions".to_owned(),
            |(key, value)| quoted(&format!("{key}={value}")),
        );
        let message = format!("do not match spec.selector, which requires {wanted}");
        cx.report(&object.kind.machine_field("metadata.labels"), &wanted, message);
    }
    Ok(())
}
