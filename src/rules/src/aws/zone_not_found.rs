use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-zone-not-found",
    action: Action::Deny,
    what: "The availability zone does not exist, or the account has not opted in to it.",
    why: "Without `subnet.id` the provider looks the zone up, and fails the Machine.",
    remedy: "Use a zone that has one of the cluster's subnets.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "placement: {availabilityZone: us-east-1z}",
        field: "placement.availabilityZone",
        good: "placement: {availabilityZone: us-east-1a}",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    if spec.subnet.id.is_empty() && !super::resolve::zone_is_outside_region(spec) {
        cx.require_listed(
            "placement.availabilityZone",
            "zone",
            &spec.placement.availability_zone,
            aws::Zones,
        )?;
    }
    Ok(())
}
