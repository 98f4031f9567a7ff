use super::ebs_iops_invalid::GP3_BASELINE;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ebs-throughput-invalid",
    action: Action::Deny,
    what: "A throughput is set on a type other than `gp3`, is outside 125 to 2000, or is over \
        a quarter of the IOPS. Where the IOPS are left to the AMI or EC2, the last only warns.",
    why: "EC2 refuses the launch. See EbsBlockDevice in the EC2 API Reference.",
    remedy: "Use gp3 with 125 to 2000 MiB/s and four IOPS for each, or remove the throughput.",
    example: Example {
        bad: "blockDevices: [{ebs: {volumeType: gp3, throughputMib: 124}}]",
        field: "blockDevices[0].ebs.throughputMib",
        good: "blockDevices: [{ebs: {volumeType: gp3, throughputMib: 125}}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for volume in &plan.volumes {
        let iops = volume.iops.value.max(GP3_BASELINE);
        let (message, certain) = match (volume.kind.value.as_str(), volume.throughput_mib.value) {
            ("", _) | (_, 0) => continue,
            ("gp3", rate @ 125..=2000) if rate * 4 <= iops => continue,
            ("gp3", rate @ 125..=2000) => {
                (format!("{rate} MiB/s needs {} IOPS, not {iops}", rate * 4), volume.iops.value > 0)
            }
            ("gp3", rate) => (format!("{rate} MiB/s is outside 125 to 2000"), true),
            (other, _) => (format!("can be set only on gp3, not on {}", quoted(other)), true),
        };
        cx.report(&volume.throughput_mib.path, volume.throughput_mib.value, message)
            .certain_if(certain);
    }
    Ok(())
}
