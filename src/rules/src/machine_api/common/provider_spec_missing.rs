use machineguard_model::machine_api::Dispatch;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "provider-spec-missing",
    action: Action::Deny,
    what: "There is no providerSpec.",
    why: "The machine controller refuses such a Machine for ever, even its deletion.",
    remedy: "Copy the providerSpec of a working Machine or MachineSet.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachine,
        bad: "spec: {providerSpec: null}",
        field: "spec.providerSpec.value",
        good: "spec: {providerSpec: {value: {instanceType: m6i.xlarge}}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    if object.machine_api().dispatch == Dispatch::Missing && object.decode_issues.is_empty() {
        cx.require(&object.kind.provider_field(""), "");
    }
    Ok(())
}
