use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-security-group-not-found",
    action: Action::Deny,
    what: "A security group id does not exist, or a name or filter matches no group in the \
        project. A group that the cluster has yet to get is not missing.",
    why: "The provider or Neutron refuses, and the Machine stays in Provisioning.",
    remedy: "Name a group from `openstack security group list`.",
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
    for group in all {
        if os::find_security_groups(group, cx).is_ok_and(|found| found.is_empty())
            && lookup::is_missing(plan, &group.path, cx)
        {
            let existing = cx.hint(os::SecurityGroups(os::Filter::default()));
            let fault = lookup::report_unmatched(
                cx,
                &group.path,
                "security group",
                &group.value,
                &existing,
            );
            let given = group.value.get("id");
            if let Some(meant) = existing.iter().find(|it| given == Some(&it.name)) {
                fault.remedy(format!("That is a name; use the group's id, {}.", meant.id));
            }
        }
    }
    Ok(())
}
