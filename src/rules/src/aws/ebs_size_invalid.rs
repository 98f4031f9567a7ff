use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ebs-size-invalid",
    action: Action::Deny,
    what: "An EBS volume's size is outside the bounds of its type. A further volume without a \
        size only warns, since the AMI may have a snapshot for it.",
    why: "EC2 refuses the launch, and the Machine goes Failed.",
    remedy: "Choose a size within the bounds, or another type.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "blockDevices: [{ebs: {volumeType: gp2, volumeSize: 20000}}]",
        field: "blockDevices[0].ebs.volumeSize",
        good: "blockDevices: [{ebs: {volumeType: gp2, volumeSize: 16384}}]",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    for (index, device, ebs) in spec.volumes() {
        let (least, most) = match ebs.volume_type.as_str() {
            "gp2" => (1, 16_384),
            "io1" => (4, 16_384),
            "io2" | "io2a" => (4, 65_536),
            "st1" | "sc1" => (125, 16_384),
            "standard" => (1, 1_024),
            _ => (1, 65_536),
        };
        let size = ebs.volume_size;
        let field = super::ebs_field(index, "volumeSize");
        if (least..=most).contains(&size) || super::is_mistyped(&field, cx) {
            continue;
        }
        if size != 0 || super::is_written(index, "volumeSize", cx) {
            let message = format!("{size} GiB is outside this volume type's {least} to {most}");
            cx.report(&field, size, message);
        } else if !super::is_made_root(index, device, cx)
            && let Ok(Some(image)) = super::resolve::ami(spec, cx)
            && image.root_device_name != device.device_name
        {
            let message = "is not set, and only a device that the AMI has can do without";
            cx.report(&field, "", message).certain_if(false);
        }
    }
    Ok(())
}
