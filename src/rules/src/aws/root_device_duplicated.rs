use std::collections::{BTreeMap, BTreeSet};

use super::devices::DeviceName;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-root-device-duplicated",
    action: Action::Deny,
    what: "More than one EBS block device has no name, or two have the same. Two \
        spellings of one device, such as `/dev/sdf` and `/dev/xvdf`, only warn.",
    why: "A device without a name is the root device, and the provider fails a Machine that has \
        two. EC2 maps a device once. See \"Device names for volumes\" in the EC2 User Guide.",
    remedy: "Give every device but the root a name of its own, such as /dev/xvdb.",
    example: Example {
        bad: "blockDevices: [{ebs: {volumeSize: 120}}, {ebs: {volumeSize: 50}}]",
        field: "blockDevices[1].deviceName",
        good: "blockDevices: [{ebs: {volumeSize: 120}}, {deviceName: /dev/xvdb, ebs: {volumeSize: 50}}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    // A further volume without a name is another rule's to report.
    let placed = || plan.volumes.iter().filter(|it| it.is_made_root || it.device_name.is_set());
    let (names, mut seen) = (|| placed().map(|it| &it.device_name), BTreeSet::new());
    for name in names().filter(|name| !seen.insert(name.value.as_str())) {
        let message = if name.is_set() {
            format!("{} is used twice", quoted(&name.value))
        } else {
            "is not set, which makes this a second root device".to_owned()
        };
        cx.report(&name.path, &name.value, message);
    }
    let mut spellings = BTreeMap::new();
    for name in names() {
        // Which names the root device has depends on the AMI.
        let device = DeviceName::parse(&name.value).filter(|it| it.letters != "a");
        let first = device.map(|it| *spellings.entry(it.letters).or_insert(&name.value));
        if let Some(first) = first.filter(|first| **first != name.value) {
            let fault = format!("is the same device as {}", quoted(first));
            cx.refuse(&name.path, &name.value, &fault).certain_if(false);
        }
    }
    if seen.contains("")
        && seen.len() > 1
        && let Some(image) = super::lookup::ami(plan, cx)?
    {
        for name in names().filter(|name| name.is_set() && name.value == image.root_device_name) {
            let fault = "is the AMI's root device, which another entry describes too";
            cx.refuse(&name.path, &name.value, fault);
        }
    }
    Ok(())
}
