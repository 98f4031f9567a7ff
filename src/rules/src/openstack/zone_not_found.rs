use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-zone-not-found",
    action: Action::Deny,
    what: "The server's zone or failure domain is not an available compute zone. Letter case \
        matters.",
    why: "The provider fails the Machine.",
    remedy: "Name a zone from `openstack availability zone list --compute`.",
    example: Example {
        bad: "availabilityZone: AZ1",
        field: "availabilityZone",
        good: "availabilityZone: az1",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if plan.zone.is_set() && plan.find_zones(cx)?.is_empty() {
        let names = cx.hint(os::ComputeZones);
        cx.not_found(&plan.zone, "compute zone", names.iter().map(String::as_str));
    }
    Ok(())
}
