use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-volume-zone-not-found",
    action: Action::Deny,
    what: "A volume's zone is not a Cinder zone. A volume that names none is asked for in the \
        server's, from OpenShift 4.10.",
    why: "Cinder's zones are its own. It refuses the volume, unless its operator has set \
        `allow_availability_zone_fallback`.",
    remedy: "Give the volume an availabilityZone from `openstack availability zone list \
        --volume`.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "availabilityZone: az1\nrootVolume: {diskSize: 100, sourceUUID: rhcos-4.5}",
        field: "availabilityZone",
        good: "availabilityZone: az1\nrootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, availabilityZone: nova}",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &os::Spec, cx: &mut Context<'_>) -> Checked {
    let inherits = cx.situation.cluster.has(Behaviour::OpenStackVolumeInheritsZone);
    for volume in spec.volumes().iter().filter(|it| inherits || it.zone_field != "availabilityZone")
    {
        cx.require_listed(&volume.zone_field, "volume zone", volume.zone, os::VolumeZones)?;
    }
    Ok(())
}
