use super::devices::is_root;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ebs-type-invalid",
    action: Action::Deny,
    what: "An EBS volume type does not exist or is `io2a` without IOPS, or the root volume has a type that \
        cannot boot. Before OpenShift 4.8, the type must be set.",
    why: "EC2 refuses the launch, and the Machine goes Failed. `io2a` needs IOPS, which the \
        Machine API's provider never sends for it. Without a type, those older controllers panic at every \
        start. See EbsBlockDevice in the EC2 API Reference.",
    remedy: "Use a current type, usually gp3.",
    example: Example {
        bad: "blockDevices: [{ebs: {volumeType: gp9}}]",
        field: "blockDevices[0].ebs.volumeType",
        good: "blockDevices: [{ebs: {volumeType: gp3}}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

const TYPES: [&str; 9] = ["gp2", "gp3", "gp3a", "io1", "io2", "io2a", "sc1", "st1", "standard"];

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for volume in &plan.volumes {
        let (path, kind) = (&volume.kind.path, volume.kind.value.as_str());
        if volume.crashes_without_kind {
            let message = "is not set, which crashes this release's machine controller";
            cx.report(path, "", message);
        }
        if matches!(kind, "sc1" | "st1") && is_root(volume, plan, cx) == Some(true) {
            cx.report(path, kind, format!("{kind} cannot be a root volume"));
        }
        let has_iops = volume.iops_sent_for == aws::IopsSentFor::AnyType && volume.iops.value > 0;
        if kind == "io2a" && !has_iops {
            cx.report(path, kind, "io2a needs IOPS, and the provider does not send them for it")
                .remedy("Use io2.");
        }
        cx.require_one_of(path, kind, &TYPES);
    }
    Ok(())
}
