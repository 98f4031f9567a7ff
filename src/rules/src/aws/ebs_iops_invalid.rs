use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ebs-iops-invalid",
    action: Action::Deny,
    what: "An `io1`, `io2` or `gp3` volume's IOPS are outside the bounds of its type and size, or \
        an `io1` or `io2` volume has none. `gp3` with 100 to 2999 only warns. So do IOPS that \
        the provider sends for a type that takes none.",
    why: "EC2 refuses the launch. For other types the Machine API's provider does not send IOPS. \
        Before OpenShift 4.8 it sends them only for `io1`. See EbsBlockDevice in the EC2 API \
        Reference.",
    remedy: "Choose IOPS within the bounds.",
    example: Example {
        bad: "blockDevices: [{ebs: {volumeType: io1, volumeSize: 120}}]",
        field: "blockDevices[0].ebs.iops",
        good: "blockDevices: [{ebs: {volumeType: io1, volumeSize: 120, iops: 2000}}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

pub(super) const GP3_BASELINE: i64 = 3_000;

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for volume in &plan.volumes {
        let (kind, iops, size) =
            (volume.kind.value.as_str(), volume.iops.value, volume.size_gib.value);
        if kind == "io2" && volume.iops_sent_for == aws::IopsSentFor::Io1 {
            let message = "is required for io2, but this release sends it only for io1";
            cx.report(&volume.iops.path, kind, message).remedy("Use io1.");
            continue;
        }
        let (least, most, per_gib) = match kind {
            "gp3" if iops > 0 => (GP3_BASELINE, 80_000, 500),
            "io1" => (100, 64_000, 50),
            "io2" => (100, 256_000, 1_000),
            "gp2" | "st1" | "sc1" | "standard"
                if iops != 0 && volume.iops_sent_for == aws::IopsSentFor::AnyType =>
            {
                cx.report(&volume.iops.path, iops, format!("is set, but {kind} takes no IOPS"))
                    .certain_if(false)
                    .remedy("Use gp3, or remove the IOPS.");
                continue;
            }
            _ => continue,
        };
        let most = if size > 0 { size.saturating_mul(per_gib).clamp(least, most) } else { most };
        if !(least..=most).contains(&iops) {
            // EC2 documents the baseline as the least, but launches with less are reported.
            let tolerated = kind == "gp3" && (100..GP3_BASELINE).contains(&iops);
            let message = format!("is {iops}, and this {kind} volume needs {least} to {most}");
            cx.report(&volume.iops.path, iops, message).certain_if(!tolerated);
        }
    }
    Ok(())
}
