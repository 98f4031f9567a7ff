use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ebs-type-invalid",
    action: Action::Deny,
    what: "An EBS volume type does not exist, or the root volume has a type that cannot boot. \
        Before OpenShift 4.8, the type must be set.",
    why: "EC2 refuses the launch, and the Machine goes Failed. Without a type, those older \
        controllers panic at every start.",
    remedy: "Use a current type, usually gp3.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "blockDevices: [{ebs: {volumeType: gp9}}]",
        field: "blockDevices[0].ebs.volumeType",
        good: "blockDevices: [{ebs: {volumeType: gp3}}]",
    },
    check: Check::Aws(check),
};

const TYPES: [&str; 9] = ["gp2", "gp3", "gp3a", "io1", "io2", "io2a", "sc1", "st1", "standard"];

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    for (index, device, ebs) in spec.volumes() {
        let kind = ebs.volume_type.as_str();
        if cx.input.cluster.has(Behaviour::AwsPanicsWithoutVolumeType)
            && !super::is_written(index, "volumeType", cx)
        {
            let message = "is not set, which crashes this release's machine controller";
            cx.report(&super::ebs_field(index, "volumeType"), "", message);
        }
        if super::is_made_root(index, device, cx) && matches!(kind, "sc1" | "st1") {
            cx.report(
                &super::ebs_field(index, "volumeType"),
                kind,
                format!("{kind} cannot be a root volume"),
            );
        }
        if !kind.is_empty() && !TYPES.contains(&kind) {
            cx.report(
                &super::ebs_field(index, "volumeType"),
                kind,
                format!("{} is not one of {}", quoted(kind), TYPES.join(", ")),
            );
        }
    }
    Ok(())
}
