use super::resolve;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-subnet-zone-mismatch",
    action: Action::Warn,
    what: "`subnet.id` is in another zone than `placement.availabilityZone`.",
    why: "The subnet wins, so the instance starts, but not where the spec and the autoscaler \
        expect it.",
    remedy: "Make the two agree.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "subnet: {id: subnet-0bb22cc33dd44ee55}",
        field: "placement.availabilityZone",
        good: "subnet: {id: subnet-0aa11bb22cc33dd44}",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    let written = &spec.placement.availability_zone;
    if spec.subnet.id.is_empty() || written.is_empty() || resolve::zone_is_outside_region(spec) {
        return Ok(());
    }
    let actual = listed(resolve::zones(spec, cx)?);
    if actual != *written {
        cx.report(
            "placement.availabilityZone",
            written,
            format!(
                "is {}, but subnet {} is in {actual}",
                quoted(written),
                quoted(&spec.subnet.id)
            ),
        );
    }
    Ok(())
}
