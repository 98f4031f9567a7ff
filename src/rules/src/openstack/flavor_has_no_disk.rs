use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-flavor-has-no-disk",
    action: Action::Warn,
    what: "The flavor has a disk of size zero, and there is no root volume.",
    why: "Nova's default policy allows that to administrators only, and the Machine stays in \
        Provisioning. A cloud's operator can open that policy unseen, so this only warns.",
    remedy: "Add a rootVolume with a diskSize, or use a flavor with a disk.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "flavor: v1.large",
        field: "flavor",
        good: "flavor: v1.large\nrootVolume: {diskSize: 100, sourceUUID: rhcos-4.5}",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    if spec.boot_volume().is_none()
        && super::resolve::flavor(spec, cx)?.disk_gib == 0
        && !*cx.need("flavor", os::IsAdmin)?
    {
        cx.report(
            "flavor",
            &spec.flavor,
            format!("{} has no disk, and the spec has no root volume", quoted(&spec.flavor)),
        );
    }
    Ok(())
}
