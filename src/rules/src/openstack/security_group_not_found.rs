use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-security-group-not-found",
    action: Action::Deny,
    what: "A security group id does not exist, or a name or filter matches no group in the \
        project.",
    why: "The provider or Neutron refuses, and the Machine stays in Provisioning.",
    remedy: "Name a group from `openstack security group list`; on a port, give its id.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "securityGroups: [{name: demo-x7k2p-workers}]",
        field: "securityGroups[0]",
        good: "securityGroups: [{name: demo-x7k2p-worker}]",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let ports = spec.ports_on(cx.input.cluster);
    let mut groups = spec.planned_groups();
    // The provider resolves every filter, but an id fails only on a port that is given it.
    if !ports.iter().any(machine_api::openstack::PlannedPort::takes_machine_groups) {
        groups.retain(|group| group.filter.get("id").is_none());
    }
    for group in groups
        .into_iter()
        .chain(ports.iter().flat_map(machine_api::openstack::PlannedPort::own_groups))
    {
        if cx
            .need(&group.field, os::SecurityGroups(group.filter.clone()))
            .is_ok_and(|found| found.is_empty())
        {
            let existing = cx.hint(os::SecurityGroups(os::Filter::default()));
            super::resolve::report_unmatched(
                cx,
                &group.field,
                "security group",
                &group.filter,
                &existing,
            );
        }
    }
    Ok(())
}
