use super::resolve;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-root-volume-too-small",
    action: Action::Deny,
    what: "The root volume is smaller than the image or its `min_disk`.",
    why: "Cinder refuses the volume, and the Machine stays in Provisioning.",
    remedy: "Raise diskSize.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "rootVolume: {diskSize: 15, sourceUUID: rhcos-4.5}",
        field: "rootVolume.diskSize",
        good: "rootVolume: {diskSize: 16, sourceUUID: rhcos-4.5}",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let Some(volume) = spec.boot_volume() else { return Ok(()) };
    let image = resolve::boot_image(spec, cx)?;
    let (size, needed) = (volume.disk_size, resolve::disk_needed(&image));
    if size < needed {
        cx.report(
            "rootVolume.diskSize",
            size,
            format!("is {size} GiB, and image {} needs {needed}", quoted(&image.name)),
        );
    }
    Ok(())
}
