use machineguard_model::image_age;

use crate::aws::lookup;
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ami-outdated",
    action: Action::Warn,
    what: "The AMI is at least four releases older than the cluster, by its name, or two years \
        older than the cluster's release, by its date. Admission does not run this rule.",
    why: "An upgrade does not change the boot image. Its Ignition may be unable to read the \
        cluster's config, and then no Node joins. The name and the date come from DescribeImages; \
        see the EC2 API Reference.",
    remedy: "Use the release's own AMI, from the ConfigMap coreos-bootimages in \
        openshift-machine-config-operator.",
    example: Example {
        scenario: Scenario::StoredSpec,
        bad: "ami: {id: ami-001d001d001d001d0}",
        field: "ami.id",
        good: "ami: {id: ami-0a1b2c3d4e5f60718}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpec(check),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    let input = cx.input;
    // A Machine that has joined has long updated itself.
    let matters = !input.is_admission && input.object.machine_api().status.node_ref.is_none();
    let Some(release) = input.cluster.version.filter(|_| matters) else { return Ok(()) };
    let plan = spec.plan(input.object, input.cluster);
    if let Some(image) = lookup::ami(&plan, cx)?.filter(|it| !it.platform.starts_with("Windows"))
        && let Some(age) = image_age::why_outdated(&image.name, image.created_at, release)
    {
        cx.report(
            &plan.image.path,
            &image.id,
            format!("AMI {} is outdated: {age}", quoted(&image.id)),
        );
    }
    Ok(())
}
