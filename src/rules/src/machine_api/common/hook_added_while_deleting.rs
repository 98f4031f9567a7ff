use std::collections::BTreeSet;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "hook-added-while-deleting",
    action: Action::Deny,
    what: "A lifecycle hook is added, or given a new owner, on a Machine that is being deleted.",
    why: "The deletion may already be past the step that the hook is meant to hold.",
    remedy: "Hooks can only be removed now.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::DeletingMachineEdit,
        bad: "spec: {lifecycleHooks: {preDrain: [{name: Backup, owner: ops}]}}",
        field: "spec.lifecycleHooks.preDrain",
        good: "spec: {lifecycleHooks: null}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    let Some(old) = cx.input.old().filter(|old| old.kind == Kind::Machine && object.is_deleting())
    else {
        return Ok(());
    };
    let (before, after) =
        (&old.machine_api().machine.lifecycle_hooks, &object.machine_api().machine.lifecycle_hooks);
    for (stage, before, after) in [
        ("preDrain", &before.pre_drain, &after.pre_drain),
        ("preTerminate", &before.pre_terminate, &after.pre_terminate),
    ] {
        let before: BTreeSet<_> = before.iter().collect();
        for hook in after.iter().filter(|hook| !before.contains(hook)) {
            let message =
                format!("hook {} is new, and the Machine is being deleted", quoted(&hook.name));
            cx.report(&format!("spec.lifecycleHooks.{stage}"), &hook.name, message);
        }
    }
    Ok(())
}
