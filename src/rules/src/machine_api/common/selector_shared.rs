use machineguard_model::Finding;

use super::adoption::SELECTOR;
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "selector-shared",
    action: Action::Warn,
    what: "A new MachineSet has the same selector as another.",
    why: "Whatever goes by those labels, such as a health check, takes the two sets for one. \
        Either set may adopt, and then delete, a Machine that the other leaves. The selector \
        cannot be edited afterwards.",
    remedy: "Put the set's own name in the machineset label, in the selector and in the template.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachineSetBesideSet,
        bad: "spec:\n  selector: {matchLabels: {machine.openshift.io/cluster-api-machineset: worker-b}}\n  \
            template: {metadata: {labels: {machine.openshift.io/cluster-api-machineset: worker-b}}}",
        field: SELECTOR,
        good: "spec:\n  selector: {matchLabels: {machine.openshift.io/cluster-api-machineset: worker-a}}\n  \
            template: {metadata: {labels: {machine.openshift.io/cluster-api-machineset: worker-a}}}",
    },
    check: Check::Object(check),
};

/// `other` names the other set and its file, as in `MachineSet "a" in a.yaml`.
pub fn selector_shared(set: &Object, other: &str) -> Finding {
    RULE.finding(SELECTOR, set.name(), message(other))
}

fn message(other: &str) -> String {
    format!("is also the selector of {other}")
}

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    // A stored set's selector can no longer be mended.
    let is_new_set = object.kind == Kind::MachineSet && matches!(cx.input.change, Change::Create);
    if !is_new_set || object.machine_api().selector.is_empty() {
        return Ok(());
    }
    let sets = cx.facts().sets(&object.metadata.namespace);
    let sharing = sets.iter().filter(|set| {
        set.machine_api().selector == object.machine_api().selector
            && set.kind == Kind::MachineSet
            && set.name() != object.name()
            && !set.is_deleting()
    });
    if let Some(other) = sharing.map(|set| set.name()).min() {
        cx.report(SELECTOR, object.name(), message(&format!("MachineSet {}", quoted(other))));
    }
    Ok(())
}
