use serde_json::Value;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-reference-ignored",
    action: Action::Warn,
    what: "A resource is referred to in a way that is ignored: an `arn` of an AMI, subnet, \
        security group or instance profile, or `filters` of an AMI or instance profile, or `filters` \
        beside an `id` that is present but empty. Under Cluster API, the `filters` of a security \
        group that has an `id`.",
    why: "The instance is launched as if the reference were not there. See AWSResourceReference in \
        OpenShift's API reference.",
    remedy: "Refer to it by id.",
    example: Example {
        bad: "ami: {arn: 'arn:aws:ec2:us-east-1::image/ami-0a1b2c3d4e5f60718'}",
        field: "ami.arn",
        good: "ami: {arn: ''}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpecs(check, check_capa),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    let ami_by_filters =
        spec.ami.id.is_empty() && cx.input.cluster.has(Behaviour::AwsFindsAmiByFilters);
    let mut ignored = |field: &str, reference: &spec::Reference, filters_work: bool| {
        if !reference.arn.is_empty() {
            cx.report(&format!("{field}.arn"), &reference.arn, "is ignored");
        }
        if !filters_work && !reference.filters.is_empty() {
            cx.report(&format!("{field}.filters"), "", "are ignored");
        }
    };
    ignored("ami", &spec.ami, ami_by_filters);
    ignored("subnet", &spec.subnet, true);
    if let Some(profile) = &spec.iam_instance_profile {
        ignored("iamInstanceProfile", profile, false);
    }
    for (index, group) in
        spec.security_groups.iter().enumerate().filter(|(_, group)| !group.arn.is_empty())
    {
        ignored(&format!("securityGroups[{index}]"), group, true);
    }

    // The provider's `id` is a pointer, which an empty string sets.
    let written = cx.input.object.provider_value();
    let mut shadowed = |field: &dyn Fn() -> String,
                        written: Option<&Value>,
                        read: &spec::Reference| {
        let id = written.and_then(|written| written.get("id"));
        if id.is_some_and(|id| id == "") && !read.filters.is_empty() {
            cx.report(&field(), "", "is empty, yet the provider uses it in place of the filters")
                .remedy("Remove the empty id.");
        }
    };
    shadowed(&|| "subnet.id".to_owned(), written.get("subnet"), &spec.subnet);
    for (index, group) in spec.security_groups.iter().enumerate() {
        let entry = written.get("securityGroups").and_then(|groups| groups.get(index));
        shadowed(&|| format!("securityGroups[{index}].id"), entry, group);
    }
    Ok(())
}

fn check_capa(spec: &CapaSpec, cx: &mut Context<'_>) {
    for (index, group) in spec.machine.additional_security_groups.iter().enumerate() {
        if !group.id.is_empty() && !group.filters.is_empty() {
            let field = format!("additionalSecurityGroups[{index}].filters");
            cx.report(&field, "", "are ignored beside an id, and CAPA's webhook refuses the two")
                .remedy("Keep either the id or the filters.");
        }
    }
}
