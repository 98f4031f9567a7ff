use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-volume-zone-not-found",
    action: Action::Deny,
    what: "A volume's zone is not a Cinder zone. If the volume only takes the server's zone, \
        this warns. In the Machine API, a volume that names none does so from OpenShift 4.11.",
    why: "Cinder's zones are its own. It refuses the volume, unless its operator has set \
        `allow_availability_zone_fallback`, which cannot be seen.",
    remedy: "Give the volume a zone from `openstack availability zone list --volume`.",
    example: Example {
        bad: "availabilityZone: az1\nrootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, availabilityZone: az1}",
        field: "rootVolume.availabilityZone",
        good: "availabilityZone: az1\nrootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, availabilityZone: nova}",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for volume in plan.volumes.value.iter().filter(|volume| volume.zone.is_set()) {
        let zones = cx.need(&volume.zone.path, os::VolumeZones)?;
        if !zones.contains(&volume.zone.value) {
            cx.not_found(&volume.zone, "volume zone", zones.iter().map(String::as_str))
                .certain_if(!volume.inherits_zone);
        }
    }
    Ok(())
}
