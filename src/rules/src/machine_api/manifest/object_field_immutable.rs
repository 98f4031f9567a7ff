use machineguard_model::Finding;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "object-field-immutable",
    action: Action::Deny,
    what: "A manifest changes a ControlPlaneMachineSet's replicas or selector, or makes an active \
        one inactive. Only `check` reports this.",
    why: "The API server refuses the update.",
    remedy: "Keep the value, or delete the ControlPlaneMachineSet and create it again. Its \
        operator leaves the Machines in place.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::ControlPlaneSetFileEdit,
        bad: "spec: {state: Inactive}",
        field: "spec.state",
        good: "spec: {strategy: {type: OnDelete}}",
    },
    check: Check::Manifest,
};

pub(super) fn check(object: &Object, old: &Object) -> Vec<Finding> {
    let mut findings = Vec::new();
    if object.kind != Kind::ControlPlaneMachineSet {
        return findings;
    }
    let (before, after) = (old.wanted_machines(), object.wanted_machines());
    // No cluster has an earlier file that was itself refused.
    if before != after && [3, 5].contains(&before) {
        let message = format!("may not change from {before} to {after}");
        findings.push(RULE.finding("spec.replicas", &after.to_string(), message));
    }
    if old.machine_api().selector != object.machine_api().selector {
        findings.push(RULE.finding("spec.selector", "", "is immutable".to_owned()));
    }
    if old.machine_api().active && !object.machine_api().active {
        findings.push(RULE.finding(
            "spec.state",
            "",
            "may not change once it is Active".to_owned(),
        ));
    }
    findings
}
