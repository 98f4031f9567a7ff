use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "provider-id-in-template",
    action: Action::Deny,
    what: "A template sets `providerID`.",
    why: "Every Machine made from it claims that one instance, or goes Failed when it does not \
        exist.",
    remedy: "Remove providerID from the template.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachineSet,
        bad: "spec: {template: {spec: {providerID: 'aws:///us-east-1a/i-0aaaaaaaaaaaaaaaa'}}}",
        field: "spec.template.spec.providerID",
        good: "spec: {template: {spec: {providerID: null}}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    let id = &object.machine_api().machine.provider_id;
    if object.kind != Kind::Machine && !id.is_empty() {
        cx.refuse(
            &object.kind.machine_field("spec.providerID"),
            id,
            "names one instance for every Machine",
        );
    }
    Ok(())
}
