use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "provider-id-changed",
    action: Action::Deny,
    what: "A Machine's `providerID` is changed or removed. A copy that has another Machine's \
        may drop it.",
    why: "It ties the Machine to its instance and its Node. Afterwards, deleting the Machine \
        can leak its own instance or destroy another.",
    remedy: "Keep it, or set the annotation machineguard.io/allow-live-edit=true if the \
        recorded id is wrong.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::LiveMachineEdit,
        bad: "spec: {providerID: 'aws:///us-east-1a/i-0bbbbbbbbbbbbbbbb'}",
        field: "spec.providerID",
        good: "spec: {taints: [{key: dedicated, effect: NoSchedule}]}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    let Some(old) = cx.input.old().filter(|old| old.kind == Kind::Machine) else {
        return Ok(());
    };
    let (before, after) =
        (&old.machine_api().machine.provider_id, &object.machine_api().machine.provider_id);
    let copy_lets_go = || after.is_empty() && super::provider_id_duplicated::may_be_copy(old, cx);
    if !before.is_empty() && before != after && !copy_lets_go() {
        let overridden = crate::machine_api::live::is_overridden(cx);
        let message = format!("may not change from {} to {}", quoted(before), quoted(after));
        cx.report("spec.providerID", after, message).certain_if(!overridden);
    }
    Ok(())
}
