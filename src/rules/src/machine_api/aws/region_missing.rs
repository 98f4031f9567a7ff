use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-region-missing",
    action: Action::Deny,
    what: "`placement.region` is not set. On creation it defaults to the cluster's.",
    why: "The provider cannot reach EC2 without it. See `placement.region` of \
        AWSMachineProviderConfig in OpenShift's API reference.",
    remedy: "Set it to the cluster's region.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::SpecEdit,
        bad: "placement: {region: null}",
        field: "placement.region",
        good: "placement: {region: us-east-1}",
    },
    check: Check::AwsSpec(check),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    // A file checked without a cluster has no region to default to, but will have one when applied.
    let had_one = |old: &Object| old.launches.iter().any(|launch| !launch.account.scope.is_empty());
    if cx.input.cluster.region.is_some() || cx.input.old().is_some_and(had_one) {
        cx.require("placement.region", &spec.placement.region);
    }
    Ok(())
}
