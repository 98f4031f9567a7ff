use super::adoption::{self, SELECTOR};
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "selector-adopts-machines",
    action: Action::Warn,
    what: "A new MachineSet's selector matches workers that have no owner.",
    why: "The set adopts them, and then deletes those beyond its replica count. That may be \
        meant, as when a set is created again.",
    remedy: "Narrow the selector, or count those Machines in replicas.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachineSetBesideMachines,
        bad: "spec: {selector: {matchLabels: {machine.openshift.io/cluster-api-machineset: null, machine.openshift.io/cluster-api-machine-role: worker}}}",
        field: SELECTOR,
        good: "spec: {selector: {matchLabels: {machine.openshift.io/cluster-api-machine-role: worker}}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    // A stored set has adopted them already.
    if matches!(cx.input.change, Change::Create)
        && let Some(machines) = adoption::adopted_by(object, |it| !it.is_control_plane, cx)?
    {
        let message = format!(
            "matches Machines without an owner ({machines}), which the set would adopt and may delete"
        );
        cx.report(SELECTOR, "", message);
    }
    Ok(())
}
