use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-volume-type-not-found",
    action: Action::Deny,
    what: "A volume type does not exist, by name or id.",
    why: "Cinder refuses the volume, and the Machine stays in Provisioning.",
    remedy: "Name a type from `openstack volume type list`.",
    example: Example {
        bad: "rootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, volumeType: fats}",
        field: "rootVolume.volumeType",
        good: "rootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, volumeType: fast}",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for wanted in plan.volumes.value.iter().map(|volume| &volume.kind).filter(|it| it.is_set()) {
        let types = cx.need(&wanted.path, os::VolumeTypes)?;
        if !types.iter().any(|it| it.id == wanted.value || os::same_name(&it.name, &wanted.value)) {
            cx.not_found(wanted, "volume type", types.iter().map(|it| it.name.as_str()));
        }
    }
    Ok(())
}
