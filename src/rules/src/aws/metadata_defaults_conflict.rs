use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-metadata-defaults-conflict",
    action: Action::Deny,
    what: "The account's defaults for instance metadata enable instance tags, or enforce IMDSv2 \
        while the launch leaves tokens optional. Defaults that disable the service only warn. \
        Cluster API overrides all but the enforcement.",
    why: "With instance tags enabled, EC2 refuses a tag key that has a slash. The provider always \
        adds one, and cannot override that default. Without the service, Ignition cannot read the \
        user data. See GetInstanceMetadataDefaults in the EC2 API Reference, and \"View tags for \
        your EC2 instances using instance metadata\" in the EC2 User Guide.",
    remedy: "Change the region's defaults with `aws ec2 modify-instance-metadata-defaults`.",
    example: Example {
        scenario: Scenario::NewSpecWithImdsV2Enforced,
        bad: "metadataServiceOptions: {authentication: Optional}",
        field: "metadataServiceOptions.authentication",
        good: "metadataServiceOptions: {authentication: Required}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

const IF_MANAGED: &str = "Have the organization's declarative policy for EC2 changed. The account \
    cannot change these defaults itself.";

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let path = &plan.metadata_path;
    let defaults = cx.need(path, aws::AccountMetadataDefaults)?;
    let is = |setting: &Option<String>, value| setting.as_deref() == Some(value);
    let remedy = if is(&defaults.managed_by, "declarative-policy") { IF_MANAGED } else { "" };
    let account = |cx: &mut PlanContext<'_>| format!("the account's defaults in {}", cx.place());
    if plan.shows_tags.value.is_none() && is(&defaults.instance_metadata_tags, "enabled") {
        let message = format!(
            "{} put tags into instance metadata, so EC2 refuses the key {}",
            account(cx),
            quoted(&plan.cluster_tag)
        );
        cx.report(path, "instance tags", message).remedy(remedy);
    }
    if !plan.sets_metadata_endpoint && is(&defaults.http_endpoint, "disabled") {
        let message =
            format!("{} disable the metadata service, which has the user data", account(cx));
        cx.report(path, "endpoint", message).remedy(remedy).certain_if(false);
    }
    if is(&defaults.http_tokens_enforced, "enabled") && !requires_tokens(plan, &defaults, cx)? {
        let message = format!("{} enforce IMDSv2, but this launch leaves it optional", account(cx));
        cx.report(&plan.requires_tokens.path, "tokens", message)
            .remedy("Set this field so that it requires tokens.");
    }
    Ok(())
}

/// The launch decides, or else the account, or else the AMI.
fn requires_tokens(
    plan: &aws::Plan,
    defaults: &aws::MetadataDefaults,
    cx: &mut PlanContext<'_>,
) -> Checked<bool> {
    Ok(match (plan.requires_tokens.value, defaults.http_tokens.as_deref()) {
        (Some(required), _) => required,
        (None, Some("required")) => true,
        (None, Some("optional")) => false,
        (None, _) => lookup::ami(plan, cx)?.is_none_or(|image| image.imds_support == "v2.0"),
    })
}
