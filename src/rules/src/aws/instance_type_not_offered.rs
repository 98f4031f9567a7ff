use super::resolve;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-instance-type-not-offered",
    action: Action::Deny,
    what: "The instance type exists in the region, but not in the zone.",
    why: "EC2 refuses the launch, and the Machine goes Failed.",
    remedy: "Use one of those zones, or another type.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "instanceType: x2iedn.xlarge",
        field: "instanceType",
        good: "instanceType: m5.large",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    let is_placed = !spec.placement.availability_zone.is_empty()
        || !spec.subnet.id.is_empty()
        || !spec.subnet.filters.is_empty();
    if spec.instance_type.is_empty() || !is_placed {
        return Ok(());
    }
    let offered = cx.need("instanceType", aws::ZonesOffering(spec.instance_type.clone()));
    let (zones, kind) = (resolve::zones(spec, cx), resolve::instance_type(spec, cx));
    let (offered, zones) = (offered?, zones?);
    if kind?.is_some()
        && !offered.is_empty()
        && !resolve::lands_in(&zones, |zone| offered.contains(zone), cx)?
    {
        let zone = listed(zones);
        let message = format!(
            "{} is not offered in {zone}, only in {}",
            quoted(&spec.instance_type),
            listed(offered.iter())
        );
        cx.report("instanceType", format!("{} {zone}", spec.instance_type), message);
    }
    Ok(())
}
