use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-root-volume-too-small",
    action: Action::Deny,
    what: "The root volume is smaller than the AMI's snapshot.",
    why: "EC2 refuses the launch, and the Machine goes Failed.",
    remedy: "Raise volumeSize.",
    example: Example {
        bad: "blockDevices: [{ebs: {volumeSize: 15}}]",
        field: "blockDevices[0].ebs.volumeSize",
        good: "blockDevices: [{ebs: {volumeSize: 16}}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Some(image) = super::lookup::ami(plan, cx)? else { return Ok(()) };
    for volume in &plan.volumes {
        let Field { path, value: size } = &volume.size_gib;
        let is_root = volume.is_made_root || volume.device_name.value == image.root_device_name;
        if is_root && (1..image.root_size_gib).contains(size) {
            let message = format!(
                "{size} GiB is less than the {} GiB snapshot of AMI {}",
                image.root_size_gib,
                quoted(&image.id)
            );
            cx.report(path, size, message);
        }
    }
    Ok(())
}
