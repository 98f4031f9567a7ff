use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-instance-profile-missing",
    action: Action::Warn,
    what: "No instance profile is given.",
    why: "The instance starts, but its kubelet may be unable to join the cluster. See \
        `iamInstanceProfile` of AWSMachineProviderConfig in OpenShift's API reference.",
    remedy: "Give the name of the nodes' instance profile.",
    example: Example {
        bad: "iamInstanceProfile: null",
        field: "iamInstanceProfile",
        good: "iamInstanceProfile: {id: demo-x7k2p-worker-profile}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpecs(check, check_capa),
};

const FAULT: &str = "is not set, so the Node may be unable to join";

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    if spec
        .iam_instance_profile
        .as_ref()
        .is_none_or(|profile| *profile == spec::Reference::default())
    {
        cx.report("iamInstanceProfile", "", FAULT);
    }
    Ok(())
}

fn check_capa(spec: &CapaSpec, cx: &mut Context<'_>) {
    // A NodePool's default is not known before its HostedCluster's id is.
    if spec.machine.iam_instance_profile.is_empty() && cx.input.object.kind != Kind::NodePool {
        cx.report("iamInstanceProfile", "", FAULT);
    }
}
