use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ebs-size-invalid",
    action: Action::Deny,
    what: "An EBS volume's size is outside the bounds of its type.",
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

fn check(spec: &aws::Spec, cx: &mut Context<'_>) -> Checked {
    for (index, _, ebs) in spec.volumes() {
        let (least, most) = match ebs.volume_type.as_str() {
            "gp2" => (1, 16_384),
            "io1" => (4, 16_384),
            "io2" | "io2a" => (4, 65_536),
            "st1" | "sc1" => (125, 16_384),
            "standard" => (1, 1_024),
            _ => (1, 65_536),
        };
        let size = ebs.volume_size;
        if size != 0 && !(least..=most).contains(&size) {
            cx.report(
                &super::ebs_field(index, "volumeSize"),
                size,
                format!("{size} GiB is outside this volume type's {least} to {most}"),
            );
        }
    }
    Ok(())
}
