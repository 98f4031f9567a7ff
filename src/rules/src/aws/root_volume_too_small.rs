use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-root-volume-too-small",
    action: Action::Deny,
    what: "The root volume is smaller than the AMI's snapshot.",
    why: "EC2 refuses the launch, and the Machine goes Failed.",
    remedy: "Raise volumeSize.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "blockDevices: [{ebs: {volumeSize: 15}}]",
        field: "blockDevices[0].ebs.volumeSize",
        good: "blockDevices: [{ebs: {volumeSize: 16}}]",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    let Some(image) = super::resolve::ami(spec, cx)? else { return Ok(()) };
    for (index, device, ebs) in spec.volumes() {
        let is_root =
            super::is_made_root(index, device, cx) || device.device_name == image.root_device_name;
        if is_root && (1..image.root_size_gib).contains(&ebs.volume_size) {
            let message = format!(
                "{} GiB is less than the {} GiB snapshot of AMI {}",
                ebs.volume_size,
                image.root_size_gib,
                quoted(&image.id)
            );
            cx.report(&super::ebs_field(index, "volumeSize"), ebs.volume_size, message);
        }
    }
    Ok(())
}
