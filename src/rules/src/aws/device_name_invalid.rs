use super::devices::{DeviceName, is_root};
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-device-name-invalid",
    action: Action::Deny,
    what: "A volume's device name is missing, or is not one that EC2 takes, such as the name of an \
        NVMe device or of a partition. A name that has the right form, but that AWS does not \
        list, only warns.",
    why: "EC2 refuses the launch, and the Machine goes Failed. The name in the mapping is not \
        the one that the Node sees. See \"Device names for volumes\" in the EC2 User Guide.",
    remedy: "Use a name from /dev/sdf to /dev/sdp, or none for the root volume.",
    example: Example {
        bad: "blockDevices: [{ebs: {volumeSize: 120}}, {deviceName: /dev/nvme1n1, ebs: {volumeSize: 50}}]",
        field: "blockDevices[1].deviceName",
        good: "blockDevices: [{ebs: {volumeSize: 120}}, {deviceName: /dev/sdf, ebs: {volumeSize: 50}}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    // A second one is another rule's to report.
    let has_one_root = plan.volumes.iter().filter(|it| !it.device_name.is_set()).count() == 1;
    for volume in &plan.volumes {
        let Field { path, value: name } = &volume.device_name;
        if volume.sends_empty_name && has_one_root {
            let message = "is empty, and the provider sends that in place of the root's name";
            cx.report(path, "", message).certain_if(false).remedy("Remove the empty name.");
        }
        if name.is_empty() && !volume.is_made_root {
            cx.report(path, "", "is required for a volume other than the root")
                .remedy("Use a name from /dev/sdf to /dev/sdp.");
        }
        // An AMI may be registered with any name for its root device.
        if let Some((fault, certain)) = fault(name).filter(|_| !name.is_empty())
            && (volume.is_made_root || is_root(volume, plan, cx) != Some(true))
        {
            cx.refuse(path, name, fault).certain_if(certain);
        }
    }
    Ok(())
}

/// What is wrong with a name, and whether EC2 is certain to refuse it.
fn fault(name: &str) -> Option<(&'static str, bool)> {
    let Some(DeviceName { bus, letters, partition }) = DeviceName::parse(name) else {
        return Some(("is not a device name that EC2 takes", true));
    };
    match (bus, letters.as_bytes(), partition) {
        ("sd", b"a", "1" | "2")
        | ("sd", [b'b'..=b'z'], "")
        | ("xvd", [_] | [b'a'..=b'd', _], "") => None,
        (_, _, "") => Some(("is not among the device names that AWS lists", false)),
        _ => Some(("names a partition, and EC2 takes only a whole device", true)),
    }
}
