use std::collections::BTreeSet;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-root-device-duplicated",
    action: Action::Deny,
    what: "More than one EBS block device has no `deviceName`, or two have the same.",
    why: "A device without a name is the root device, and the provider fails a Machine that has \
        two.",
    remedy: "Give every device but the root a name of its own, such as /dev/xvdb.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "blockDevices: [{ebs: {volumeSize: 120}}, {ebs: {volumeSize: 50}}]",
        field: "blockDevices[1].deviceName",
        good: "blockDevices: [{ebs: {volumeSize: 120}}, {deviceName: /dev/xvdb, ebs: {volumeSize: 50}}]",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    let mut seen = BTreeSet::new();
    for (index, device, _) in
        spec.volumes().filter(|(_, device, _)| !seen.insert(&device.device_name))
    {
        let name = &device.device_name;
        let message = if name.is_empty() {
            "is not set, which makes this a second root device".to_owned()
        } else {
            format!("{} is used twice", quoted(name))
        };
        cx.report(&format!("blockDevices[{index}].deviceName"), name, message);
    }
    let named = || spec.volumes().filter(|(_, device, _)| !device.device_name.is_empty());
    if seen.contains(&String::new())
        && named().next().is_some()
        && let Some(image) = super::resolve::ami(spec, cx)?
    {
        for (index, device, _) in
            named().filter(|(_, device, _)| device.device_name == image.root_device_name)
        {
            let message = format!(
                "{} is the AMI's root device, and so is the entry without a name",
                quoted(&device.device_name)
            );
            cx.report(&format!("blockDevices[{index}].deviceName"), &device.device_name, message);
        }
    }
    Ok(())
}
