use crate::prelude::*;
use crate::shortage::report_shortages;

pub static RULE: Rule = Rule {
    id: "aws-subnet-full",
    action: Action::Warn,
    what: "The subnet has fewer free addresses than a new object or a scale-up needs.",
    why: "Each instance takes one IPv4 address, and EC2 refuses a launch without one \
        (`availableIpAddressCount` of DescribeSubnets, in the EC2 API Reference). Of several \
        subnets that match, the provider uses only the first. Addresses come and go, so this only \
        warns.",
    remedy: "Free addresses in the subnet, use another subnet, or ask for fewer Machines.",
    example: Example {
        bad: "subnet: {id: subnet-0f011f011f011f011}",
        field: "subnet",
        good: "subnet: {id: subnet-0aa11bb22cc33dd44}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if super::lookup::zone_is_outside_region(plan) && plan.uses_zone() {
        return Ok(());
    }
    report_shortages(cx, |cx| Vec::from_iter(plan.address_demand(cx)))
}
