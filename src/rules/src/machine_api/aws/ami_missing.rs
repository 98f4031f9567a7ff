use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ami-missing",
    action: Action::Deny,
    what: "`ami.id` is not set. Under Cluster API, it is empty, or the look-up that stands in for it \
        has no version or an invalid format.",
    why: "The stock webhook takes no `arn` or `filters` in its place, and no instance starts \
        without an image. Before OpenShift 4.10, `filters` will do. See `ami` of \
        AWSMachineProviderConfig in OpenShift's API reference.",
    remedy: "Set ami.id to the RHCOS image of this region.",
    example: Example {
        bad: "ami: {id: null}",
        field: "ami",
        good: "ami: {id: ami-0a1b2c3d4e5f60718}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpecs(check, check_capa),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    let by_filters =
        !spec.ami.filters.is_empty() && cx.input.cluster.has(Behaviour::AwsFindsAmiByFilters);
    if spec.ami.id.is_empty() && !by_filters {
        cx.report("ami", "", "needs an id");
    }
    Ok(())
}

fn check_capa(spec: &CapaSpec, cx: &mut Context<'_>) {
    if let Field { path, value: aws::ImageSource::Invalid(fault) } = spec.image() {
        cx.report(&path, &fault, &fault).remedy(
            "Give an AMI's id, or a Kubernetes version and a valid format to look one up by.",
        );
    }
}
