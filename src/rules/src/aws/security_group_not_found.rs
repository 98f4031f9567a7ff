use super::resolve::{self, GroupEntry};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-security-group-not-found",
    action: Action::Deny,
    what: "A security group id does not exist, or no entry matches any group.",
    why: "The Machine goes Failed. OpenShift 4.16 renamed the cluster's groups, which breaks \
        templates copied from older clusters.",
    remedy: "Name the cluster's node security groups.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "securityGroups: [{filters: [{name: 'tag:Name', values: [demo-x7k2p-worker-sg]}]}]",
        field: "securityGroups",
        good: "securityGroups: [{filters: [{name: 'tag:Name', values: [demo-x7k2p-node]}]}]",
    },
    check: Check::Aws(check),
};

/// Whether every entry is a filter that matches nothing.
pub(super) fn none_resolves(entries: &[GroupEntry<'_>]) -> bool {
    !entries.is_empty()
        && entries.iter().all(|entry| entry.matches_nothing() && entry.reference.id.is_empty())
}

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    let entries = resolve::security_groups(spec, cx);
    if none_resolves(&entries) {
        let wanted: Vec<String> = entries
            .iter()
            .take(5)
            .map(|entry| resolve::describe(&entry.reference.filters))
            .collect();
        let wanted = wanted.join(" or ");
        let message = format!(
            "no security group in {} matches {wanted}{}",
            cx.place(),
            resolve::groups_of_siblings(spec, cx)
        );
        // That provider goes on with no group.
        let launches = cx.input.cluster.has(Behaviour::AwsLaunchesWithoutSecurityGroups);
        cx.report("securityGroups", wanted, message).certain_if(!launches);
    }
    for entry in
        entries.iter().filter(|entry| entry.matches_nothing() && !entry.reference.id.is_empty())
    {
        cx.not_found(&format!("{}.id", entry.field), "security group", &entry.reference.id, []);
    }
    Ok(())
}
