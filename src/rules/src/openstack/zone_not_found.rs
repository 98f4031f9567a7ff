use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-zone-not-found",
    action: Action::Deny,
    what: "`availabilityZone` is not an available compute zone. Letter case matters.",
    why: "The provider fails the Machine.",
    remedy: "Name a zone from `openstack availability zone list --compute`.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "availabilityZone: AZ1",
        field: "availabilityZone",
        good: "availabilityZone: az1",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    cx.require_listed("availabilityZone", "compute zone", &spec.availability_zone, os::ComputeZones)
}
