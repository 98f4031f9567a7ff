use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-instance-type-not-offered",
    action: Action::Deny,
    what: "The instance type exists in the region, but not in the zone.",
    why: "EC2 refuses the launch, and the Machine goes Failed. See DescribeInstanceTypeOfferings \
        in the EC2 API Reference.",
    remedy: "Use a zone that offers the type, or another type.",
    example: Example {
        bad: "instanceType: x2iedn.xlarge",
        field: "instanceType",
        good: "instanceType: m5.large",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path, value: name } = &plan.instance_type;
    if name.is_empty() || !(plan.zone.is_set() || plan.subnet.is_set()) {
        return Ok(());
    }
    let offered = cx.need(path, aws::ZonesOffering(name.clone()));
    let (zones, kind) = (lookup::zones(plan, cx), lookup::instance_type(plan, cx));
    let (offered, zones) = (offered?, zones?);
    if kind?.is_some()
        && !offered.is_empty()
        && !lookup::lands_in(plan, &zones, |zone| offered.contains(zone), cx)?
    {
        let zone = listed(zones);
        let message = format!(
            "{} is not offered in {zone}, only in {}",
            quoted(name),
            listed(offered.iter())
        );
        cx.report(path, format!("{name} {zone}"), message);
    }
    Ok(())
}
