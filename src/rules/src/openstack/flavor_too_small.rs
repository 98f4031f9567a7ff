use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-flavor-too-small",
    action: Action::Deny,
    what: "The flavor has less memory than the image's `min_ram` or, without a root volume, \
        less disk than the image needs.",
    why: "Nova refuses the server, and the Machine stays in Provisioning.",
    remedy: "Use a larger flavor.",
    example: Example {
        bad: "flavor: m1.tiny",
        field: "flavor",
        good: "flavor: m1.small",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let (image, flavor) = (lookup::boot_image(plan, cx), lookup::flavor(plan, cx));
    let (image, flavor) = (image?, flavor?);
    for (what, has, needs) in shortfalls(plan, &image, &flavor) {
        let message = format!(
            "{} has {has} {what}, and image {} needs {needs}",
            quoted(&flavor.name),
            quoted(&image.name)
        );
        cx.report(&plan.flavor.path, format!("{} {what}", flavor.name), message);
    }
    Ok(())
}

/// What the flavor has too little of, how much it has, and how much the image needs.
pub(super) fn shortfalls(
    plan: &os::Plan,
    image: &os::Image,
    flavor: &os::Flavor,
) -> impl Iterator<Item = (&'static str, i64, i64)> {
    let disk = lookup::disk_needed(image);
    let lacks_memory = flavor.ram_mib < image.min_ram_mib;
    let lacks_disk = !plan.boots_from_volume() && (1..disk).contains(&flavor.disk_gib);
    let memory = lacks_memory.then_some(("MiB of memory", flavor.ram_mib, image.min_ram_mib));
    memory.into_iter().chain(lacks_disk.then_some(("GiB of disk", flavor.disk_gib, disk)))
}
