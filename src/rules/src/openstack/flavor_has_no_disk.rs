use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-flavor-has-no-disk",
    action: Action::Warn,
    what: "The flavor has a disk of size zero, and there is no root volume.",
    why: "Nova's default policy allows that to administrators only, and the Machine stays in \
        Provisioning. A cloud's operator can open that policy unseen, so this only warns.",
    remedy: "Use a flavor with a disk, or boot from a volume.",
    example: Example {
        bad: "flavor: v1.large",
        field: "flavor",
        good: "flavor: v1.large\nrootVolume: {diskSize: 100, sourceUUID: rhcos-4.5}",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path, value: name } = &plan.flavor;
    if !plan.boots_from_volume()
        && super::lookup::flavor(plan, cx)?.disk_gib == 0
        && !*cx.need(path, os::IsAdmin)?
    {
        cx.refuse(path, name, "has no disk, and the spec has no root volume");
    }
    Ok(())
}
