use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ebs-throughput-invalid",
    action: Action::Deny,
    what: "`throughputMib` is set on a type other than `gp3`, or is outside 125 to 2000.",
    why: "The stock webhook and EC2 refuse it.",
    remedy: "Use gp3 with 125 to 2000 MiB/s, or remove throughputMib.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "blockDevices: [{ebs: {volumeType: gp3, throughputMib: 124}}]",
        field: "blockDevices[0].ebs.throughputMib",
        good: "blockDevices: [{ebs: {volumeType: gp3, throughputMib: 125}}]",
    },
    check: Check::Aws(check),
};

fn check(spec: &aws::Spec, cx: &mut Context<'_>) -> Checked {
    for (index, _, ebs) in spec.volumes() {
        let message = match (ebs.volume_type.as_str(), ebs.throughput_mib) {
            ("", _) | (_, 0) | ("gp3", 125..=2000) => continue,
            ("gp3", throughput) => format!("{throughput} MiB/s is outside 125 to 2000"),
            (other, _) => format!("can be set only on gp3, not on {}", quoted(other)),
        };
        cx.report(&super::ebs_field(index, "throughputMib"), ebs.throughput_mib, message);
    }
    Ok(())
}
