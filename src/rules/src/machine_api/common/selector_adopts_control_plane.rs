use super::adoption::{self, SELECTOR};
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "selector-adopts-control-plane",
    action: Action::Deny,
    what: "A MachineSet's selector matches a control-plane Machine that has no owner, or that \
        the set has adopted. An edit that brings a running master under such a selector is \
        denied too, and a new master draws a warning.",
    why: "The set adopts every Machine without an owner that it selects, and then deletes those \
        beyond its replica count.",
    remedy: "Have the set select on the label machine.openshift.io/cluster-api-machineset, with \
        a value that only its own template has.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachineSetBesideMachines,
        bad: "spec: {selector: {matchLabels: {machine.openshift.io/cluster-api-machineset: null}}}",
        field: SELECTOR,
        good: "spec: {selector: {matchLabels: {machine.openshift.io/cluster-api-machineset: worker-a}}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    if object.kind == Kind::Machine {
        check_master(object, cx);
    } else if let Some(masters) = adoption::adopted_by(object, |it| it.is_control_plane, cx)? {
        let message =
            format!("matches the control plane ({masters}), which the set adopts and may delete");
        cx.report(SELECTOR, "", message);
    }
    Ok(())
}

fn check_master(machine: &Object, cx: &mut Context<'_>) {
    let old = cx.input.old();
    // The stored labels count too, or the same edit could switch the guard off.
    let is_master =
        machine.looks_like_control_plane() || old.is_some_and(Object::looks_like_control_plane);
    // At rest, the set is told.
    let is_written = old.is_some() || matches!(cx.input.change, Change::Create);
    if is_master
        && is_written
        && let Some(set) = adoption::adopter_of(machine, cx)
        && old.is_none_or(|old| adoption::adopter_of(old, cx).is_none())
    {
        let message = format!(
            "match the selector of MachineSet {}, which would adopt this control-plane Machine \
             and may delete it",
            quoted(&set)
        );
        cx.report("metadata.labels", set, message)
            .certain_if(old.is_some_and(Object::has_instance));
    }
}
