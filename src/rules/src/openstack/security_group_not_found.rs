use std::collections::BTreeSet;

use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-security-group-not-found",
    action: Action::Deny,
    what: "A security group id does not exist, or a name or filter matches no group in the \
        project.",
    why: "The provider or Neutron refuses, and the Machine stays in Provisioning.",
    remedy: "Name a group from `openstack security group list`; on a port, give its id.",
    example: Example {
        bad: "securityGroups: [{name: demo-x7k2p-workers}]",
        field: "securityGroups[0]",
        good: "securityGroups: [{name: demo-x7k2p-worker}]",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let ports = &plan.ports.value;
    // The provider resolves every filter, but an id fails only on a port that is given it.
    let are_given = ports.iter().any(os::PlannedPort::takes_machine_groups);
    let own = plan.security_groups.iter().filter(|it| are_given || it.value.get("id").is_none());
    let all = own.chain(ports.iter().flat_map(os::PlannedPort::sent_groups));
    // Several ports may inherit one group.
    let mut seen = BTreeSet::new();
    for group in all.filter(|group| !plan.awaits(&group.path) && seen.insert(&group.path)) {
        if os::find_security_groups(group, cx).is_ok_and(|found| found.is_empty()) {
            let existing = cx.hint(os::SecurityGroups(os::Filter::default()));
            lookup::report_unmatched(cx, &group.path, "security group", &group.value, &existing);
        }
    }
    Ok(())
}
