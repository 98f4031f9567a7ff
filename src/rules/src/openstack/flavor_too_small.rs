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
    let mut too_little = |what: &str, has: i64, needs: i64| {
        let message = format!(
            "{} has {has} {what}, and image {} needs {needs}",
            quoted(&flavor.name),
            quoted(&image.name)
        );
        cx.report(&plan.flavor.path, format!("{} {what}", flavor.name), message);
    };
    if flavor.ram_mib < image.min_ram_mib {
        too_little("MiB of memory", flavor.ram_mib, image.min_ram_mib);
    }
    let disk = lookup::disk_needed(&image);
    if !plan.boots_from_volume() && (1..disk).contains(&flavor.disk_gib) {
        too_little("GiB of disk", flavor.disk_gib, disk);
    }
    Ok(())
}
