use super::lookup::{self, GroupEntry};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-security-group-filter-unmatched",
    action: Action::Warn,
    what: "One security group filter matches nothing, while another entry does.",
    why: "The instance starts without that group, and may be cut off from the API server or the \
        load balancers. See DescribeSecurityGroups in the EC2 API Reference.",
    remedy: "Correct the filter or remove it.",
    example: Example {
        bad: "securityGroups: [{id: sg-0aa11bb22cc33dd44}, {filters: [{name: 'tag:Name', values: [demo-x7k2p-elb]}]}]",
        field: "securityGroups[1]",
        good: "securityGroups: [{id: sg-0aa11bb22cc33dd44}, {filters: [{name: 'tag:Name', values: [demo-x7k2p-lb]}]}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for path in &plan.awaited_groups {
        cx.leave_unchecked(path, not_provisioned());
    }
    let entries = lookup::security_groups(plan, cx);
    // Then the launch has no group, which is another rule's to report.
    if entries.iter().all(GroupEntry::is_unmatched_filter) {
        return Ok(());
    }
    let mut hint = None;
    for entry in entries.iter().filter(|entry| entry.is_unmatched_filter()) {
        let wanted = lookup::describe(&entry.wanted.filters.value);
        let hint = hint.get_or_insert_with(|| lookup::groups_of_siblings(plan, cx));
        let message = format!("no security group in {} matches {wanted}{hint}", cx.place());
        cx.report(&entry.wanted.path, wanted, message);
    }
    Ok(())
}
