use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-zone-outside-region",
    action: Action::Deny,
    what: "The availability zone is not in the region. Where a subnet's id decides the zone, \
        this only warns.",
    why: "The provider looks the zone up in the region, and fails the Machine. See \
        DescribeAvailabilityZones in the EC2 API Reference.",
    remedy: "Use a zone of the region.",
    example: Example {
        bad: "placement: {availabilityZone: eu-west-1a}",
        field: "placement.availabilityZone",
        good: "placement: {availabilityZone: us-east-1a}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path, value: zone } = &plan.zone;
    if super::lookup::zone_is_outside_region(plan) {
        let used = plan.uses_zone();
        // Dropping the subnet id makes it another fault, which that update introduces.
        let value = if used { zone.clone() } else { format!("{zone}, unused") };
        let message = format!("{} is not in region {}", quoted(zone), quoted(&plan.region));
        cx.report(path, value, message).certain_if(used);
    }
    Ok(())
}
