use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-image-missing",
    action: Action::Deny,
    what: "No boot image is named: `image`, or with a root volume `rootVolume.sourceUUID`.",
    why: "With any `rootVolume`, the provider boots from `sourceUUID` and ignores `image`.",
    remedy: "Name a Glance image.",
    example: Example {
        bad: "rootVolume: {diskSize: 100}",
        field: "rootVolume.sourceUUID",
        good: "image: ''\nrootVolume: {diskSize: 100, sourceUUID: rhcos-4.5}",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStackSpec(check),
};

fn check(spec: &OpenStackSpec, cx: &mut Context<'_>) -> Checked {
    let (field, name) = spec.boot_image();
    cx.require(field, name);
    Ok(())
}
