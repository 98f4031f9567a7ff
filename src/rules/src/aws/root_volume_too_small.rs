use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-root-volume-too-small",
    action: Action::Deny,
    what: "The root volume is smaller than the AMI's snapshot.",
    why: "EC2 refuses the launch, and the Machine goes Failed. See EbsBlockDevice in the EC2 API \
        Reference.",
    remedy: "Make the root volume at least as large as the snapshot.",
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
    for Field { path, value: size } in too_small(plan, &image) {
        let message = format!(
            "{size} GiB is less than the {} GiB snapshot of AMI {}",
            image.root_size_gib,
            quoted(&image.id)
        );
        cx.report(path, size, message);
    }
    Ok(())
}

/// The sizes of the plan's root volumes that cannot hold `image`.
pub(super) fn too_small<'a>(
    plan: &'a aws::Plan,
    image: &'a aws::Image,
) -> impl Iterator<Item = &'a Field<i64>> {
    let volumes = plan.volumes.iter();
    volumes
        .filter(|volume| volume.is_root_of(image))
        .map(|volume| &volume.size_gib)
        .filter(|size| (1..image.root_size_gib).contains(&size.value))
}
