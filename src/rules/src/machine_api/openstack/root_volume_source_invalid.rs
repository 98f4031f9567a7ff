use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-root-volume-source-invalid",
    action: Action::Deny,
    what: "Before OpenShift 4.11, `rootVolume.sourceType` is not `image`, and `sourceUUID` is \
        not an id.",
    why: "That provider then takes `sourceUUID` for the id of a volume to boot from, and Nova \
        refuses the server. Whether a volume with a well-formed id exists is not checked.",
    remedy: "Set rootVolume.sourceType to image.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::OldClusterNewSpec,
        bad: "rootVolume: {diskSize: 100, sourceUUID: rhcos-4.5}",
        field: "rootVolume.sourceType",
        good: "rootVolume: {diskSize: 100, sourceUUID: rhcos-4.5, sourceType: image}",
    },
    check: Check::OpenStackSpec(check),
};

fn check(spec: &OpenStackSpec, cx: &mut Context<'_>) -> Checked {
    let source = spec.existing_boot_volume(cx.input.cluster);
    if let Some(source) = source.filter(|source| !source.is_empty() && !os::is_uuid(source)) {
        let message = format!(
            "is not image, so this release takes the sourceUUID {} for a volume's id",
            quoted(source)
        );
        cx.report("rootVolume.sourceType", source, message);
    }
    Ok(())
}
