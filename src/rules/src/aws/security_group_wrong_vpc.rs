use super::resolve;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-security-group-wrong-vpc",
    action: Action::Deny,
    what: "A security group is in another VPC than the subnet.",
    why: "EC2 refuses the launch. The provider attaches every group that a filter matches, in \
        whatever VPC. A group's associations with further VPCs are not looked up, since the stock \
        credentials may not.",
    remedy: "Use groups of the subnet's VPC; add a vpc-id filter if names repeat. If the group \
        is associated with this VPC, give this rule an exception in a MachinePolicy.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "securityGroups: [{id: sg-0cc33dd44ee55ff66}]",
        field: "securityGroups[0]",
        good: "securityGroups: [{id: sg-0aa11bb22cc33dd44}]",
    },
    check: Check::Aws(check),
};

fn check(spec: &aws::Spec, cx: &mut Context<'_>) -> Checked {
    let entries = resolve::security_groups(spec, cx);
    let subnets = resolve::subnets(spec, cx)?;
    let Some(subnet) = subnets.first() else { return Ok(()) };
    for entry in &entries {
        let groups = entry.groups.iter().flat_map(|groups| groups.iter());
        for group in groups.filter(|group| subnets.iter().all(|subnet| subnet.vpc != group.vpc)) {
            let message = format!(
                "group {} is in {}, but subnet {} is in {}",
                group.id, group.vpc, subnet.id, subnet.vpc
            );
            cx.report(&entry.field, &group.id, message);
        }
    }
    Ok(())
}
