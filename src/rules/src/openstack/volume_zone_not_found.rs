use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-volume-zone-not-found",
    action: Action::Deny,
    what: "A volume's zone is not a Cinder zone. From OpenShift 4.11, a volume that names none \
        is asked for in the server's; that only warns.",
    why: "Cinder's zones are its own. It refuses the volume, unless its operator has set \
        `allow_availability_zone_fallback`, which cannot be seen.",
    remedy: "Give the volume an availabilityZone from `openstack availability zone list \
        --volume`.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "availabilityZone: az1\nrootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, availabilityZone: az1}",
        field: "rootVolume.availabilityZone",
        good: "availabilityZone: az1\nrootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, availabilityZone: nova}",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let volumes = spec.volumes_on(cx.input.cluster);
    for volume in volumes.iter().filter(|volume| !volume.zone.is_empty()) {
        let zones = cx.need(&volume.zone_field, os::VolumeZones)?;
        if !zones.iter().any(|zone| zone == volume.zone) {
            let zones = zones.iter().map(String::as_str);
            cx.not_found(&volume.zone_field, "volume zone", volume.zone, zones)
                .certain_if(!volume.inherits_zone());
        }
    }
    Ok(())
}
