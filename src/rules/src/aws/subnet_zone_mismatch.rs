use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-subnet-zone-mismatch",
    action: Action::Warn,
    what: "The subnet that is named by its id is in another zone than the spec gives.",
    why: "The subnet wins, so the instance starts, but not where the spec and the autoscaler \
        expect it. See Subnet in the EC2 API Reference.",
    remedy: "Make the two agree.",
    example: Example {
        bad: "subnet: {id: subnet-0bb22cc33dd44ee55}",
        field: "placement.availabilityZone",
        good: "subnet: {id: subnet-0aa11bb22cc33dd44}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let (zone, subnet) = (&plan.zone, &plan.subnet.id);
    if plan.uses_zone() || !zone.is_set() || lookup::zone_is_outside_region(plan) {
        return Ok(());
    }
    let actual = listed(lookup::zones(plan, cx)?);
    if actual != zone.value {
        let (written, id) = (quoted(&zone.value), quoted(&subnet.value));
        cx.report(&zone.path, &zone.value, format!("is {written}, but subnet {id} is in {actual}"));
    }
    Ok(())
}
