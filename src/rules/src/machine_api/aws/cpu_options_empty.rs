use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-cpu-options-empty",
    action: Action::Deny,
    what: "`cpuOptions` is present with nothing in it.",
    why: "The stock webhook refuses it. See `cpuOptions` of AWSMachineProviderConfig in \
        OpenShift's API reference.",
    remedy: "Set confidentialCompute, or remove cpuOptions.",
    example: Example {
        bad: "cpuOptions: {}",
        field: "cpuOptions",
        good: "cpuOptions: {confidentialCompute: Disabled}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpec(check),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    // A member that only a newer provider knows is still a member.
    let newer_member = cx
        .input
        .object
        .machine_api()
        .provider_issues
        .iter()
        .any(|issue| issue.path.starts_with("cpuOptions."));
    let empty = |options: &spec::CpuOptions| {
        options.confidential_compute.as_ref().is_none_or(String::is_empty)
    };
    if spec.cpu_options.as_ref().is_some_and(empty) && !newer_member {
        cx.report("cpuOptions", "", "is present but empty");
    }
    Ok(())
}
