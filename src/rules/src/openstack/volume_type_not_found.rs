use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-volume-type-not-found",
    action: Action::Deny,
    what: "A volume type does not exist, by name or id.",
    why: "Cinder refuses the volume, and the Machine stays in Provisioning.",
    remedy: "Name a type from `openstack volume type list`.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "rootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, volumeType: fats}",
        field: "rootVolume.volumeType",
        good: "rootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, volumeType: fast}",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let volumes = spec.volumes_on(cx.input.cluster);
    for volume in volumes.iter().filter(|volume| !volume.volume_type.is_empty()) {
        let types = cx.need(&volume.type_field, os::VolumeTypes)?;
        if !types.iter().any(|kind| {
            kind.id == volume.volume_type || os::same_name(&kind.name, volume.volume_type)
        }) {
            cx.not_found(
                &volume.type_field,
                "volume type",
                volume.volume_type,
                types.iter().map(|kind| kind.name.as_str()),
            );
        }
    }
    Ok(())
}
