use super::resolve;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-security-group-filter-unmatched",
    action: Action::Warn,
    what: "One security group filter matches nothing, while another entry does.",
    why: "The instance starts without that group, and may be cut off from the API server or the \
        load balancers.",
    remedy: "Correct the filter or remove it.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "securityGroups: [{id: sg-0aa11bb22cc33dd44}, {filters: [{name: 'tag:Name', values: [demo-x7k2p-elb]}]}]",
        field: "securityGroups[1]",
        good: "securityGroups: [{id: sg-0aa11bb22cc33dd44}, {filters: [{name: 'tag:Name', values: [demo-x7k2p-lb]}]}]",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    let entries = resolve::security_groups(spec, cx);
    if super::security_group_not_found::none_resolves(&entries) {
        return Ok(());
    }
    for entry in
        entries.iter().filter(|entry| entry.matches_nothing() && entry.reference.id.is_empty())
    {
        let wanted = resolve::describe(&entry.reference.filters);
        let message = format!(
            "no security group in {} matches {wanted}{}",
            cx.place(),
            resolve::groups_of_siblings(spec, cx)
        );
        cx.report(&entry.field, wanted, message);
    }
    Ok(())
}
