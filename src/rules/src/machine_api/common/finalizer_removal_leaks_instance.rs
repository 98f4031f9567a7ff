use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "finalizer-removal-leaks-instance",
    action: Action::Warn,
    what: "A user removes the machine finalizer while an instance is recorded.",
    why: "The Machine goes, and nothing deletes the instance. It keeps running, and can later \
        block the cluster's uninstall.",
    remedy: "Delete the instance in the cloud yourself.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::DeletingMachineEdit,
        bad: "metadata: {finalizers: []}",
        field: "metadata.finalizers",
        good: "metadata: {finalizers: [machine.machine.openshift.io]}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    let held = |machine: &Object| {
        machine.metadata.finalizers.iter().any(|name| name == names::MACHINE_FINALIZER)
    };
    // The machine controller removes it once the instance is gone, with the id still recorded.
    if let Some(old) =
        cx.input.old().filter(|old| held(old) && !held(object) && !cx.input.by_controller)
        && let Some(id) = old.instance_id()
        // The remedy would destroy the original's instance.
        && !super::provider_id_duplicated::may_be_copy(old, cx)
    {
        let message = format!(
            "without {}, instance {} will leak if it still exists",
            names::MACHINE_FINALIZER,
            quoted(id)
        );
        cx.report("metadata.finalizers", id, message);
    }
    Ok(())
}
