use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-zone-not-found",
    action: Action::Deny,
    what: "The availability zone does not exist, or the account has not opted in to it.",
    why: "Unless a subnet's id decides the zone, the provider fails the Machine. See \
        DescribeAvailabilityZones in the EC2 API Reference.",
    remedy: "Use a zone that has one of the cluster's subnets.",
    example: Example {
        bad: "placement: {availabilityZone: us-east-1z}",
        field: "placement.availabilityZone",
        good: "placement: {availabilityZone: us-east-1a}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if !plan.uses_zone() || lookup::zone_is_outside_region(plan) {
        return Ok(());
    }
    lookup::require_listed(&plan.zone, "zone", aws::Zones, cx)
}
