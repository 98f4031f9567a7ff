use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-root-volume-too-small",
    action: Action::Deny,
    what: "The root volume is smaller than the image, its `virtual_size` or its `min_disk`.",
    why: "Cinder refuses the volume, and the Machine stays in Provisioning.",
    remedy: "Make the root volume larger.",
    example: Example {
        bad: "rootVolume: {diskSize: 15, sourceUUID: rhcos-4.5}",
        field: "rootVolume.diskSize",
        good: "rootVolume: {diskSize: 16, sourceUUID: rhcos-4.5}",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if !plan.boots_from_volume() {
        return Ok(());
    }
    let image = lookup::boot_image(plan, cx)?;
    let (size, needed) = (plan.root_volume_gib.value, lookup::disk_needed(&image));
    if size < needed {
        let message = format!("is {size} GiB, and image {} needs {needed}", quoted(&image.name));
        cx.report(&plan.root_volume_gib.path, size, message);
    }
    Ok(())
}
