use super::devices::is_root;
use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-root-volume-unmapped",
    action: Action::Warn,
    what: "A list that should hold the root volume has only other volumes.",
    why: "Each becomes a further disk. The root volume keeps the AMI's own size, which soon \
        fills on a Node. See \"Block device mappings\" in the EC2 User Guide.",
    remedy: "Describe the root volume in an entry without a device name.",
    example: Example {
        bad: "blockDevices: [{deviceName: /dev/sda1, ebs: {volumeSize: 120}}]",
        field: "blockDevices",
        good: "blockDevices: [{ebs: {volumeSize: 120}}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let volumes = &plan.volumes;
    if !plan.lists_root_volume
        || volumes.is_empty()
        || volumes.iter().any(|volume| volume.is_made_root)
        || volumes.iter().any(|volume| is_root(volume, plan, cx) != Some(false))
    {
        return Ok(());
    }
    let message = match lookup::ami(plan, cx) {
        Ok(Some(image)) if !image.root_device_name.is_empty() && image.root_size_gib > 0 => {
            format!(
                "has no entry for the AMI's root device {}, which stays at {} GiB",
                quoted(&image.root_device_name),
                image.root_size_gib
            )
        }
        _ => "has no entry for the root device, which keeps the AMI's own size".to_owned(),
    };
    cx.report(&plan.volumes_path, "", message);
    Ok(())
}
