use machineguard_model::text::near_matches;

use super::root_volume_too_small::too_small;
use crate::Fault;
use crate::Undecided::Unresolved;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ami-not-found",
    action: Action::Deny,
    what: "The AMI does not exist in the region, is not shared with the account, or is hidden by \
        the account's Allowed AMIs setting. Or Cluster API's image look-up matches no AMI.",
    why: "EC2 refuses the launch, and the Machine goes Failed. See DescribeImages and \
        GetAllowedImagesSettings in the EC2 API Reference.",
    remedy: "AMI ids differ by region; use the one that the cluster's other Machines boot from.",
    example: Example {
        bad: "ami: {id: ami-0fffffffffffffff0}",
        field: "ami.id",
        good: "ami: {id: ami-0a1b2c3d4e5f60718}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

const IF_SEARCHED: &str = "Use a Kubernetes version for which the owner has an AMI in this region, \
    correct the look-up, or give an AMI's id.";
const IF_HIDDEN: &str = "Use an AMI that the account allows, or have its owner added to the \
    criteria that `aws ec2 get-allowed-images-settings` shows.";

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if super::lookup::ami(plan, cx)?.is_some() {
        return Ok(());
    }
    let may_be_hidden = *cx.without_evidence(|cx| cx.hint(aws::AllowedImages)) == "enabled";
    let fault = match &plan.image.value {
        aws::ImageSource::Search(search) => report_search(search, plan, cx)?,
        _ => report_id(plan, cx),
    };
    if may_be_hidden {
        fault.remedy(IF_HIDDEN).finding.message +=
            " (or the account's Allowed AMIs setting hides it)";
    }
    Ok(())
}

fn report_id<'a>(plan: &aws::Plan, cx: &'a mut PlanContext<'_>) -> &'a mut Fault {
    let siblings = cx.plans_of_sets();
    let in_use = siblings.iter().filter_map(|it| Some(it.aws()?.image.value.id()));
    let mut near = near_matches(plan.image.value.id(), in_use);
    near.retain(|id| cx.without_evidence(|cx| can_boot(id, plan, cx)));
    let recorded = already_runs_on(Setting::Image, cx);
    cx.not_found(&cx.input.plan.image(), "AMI", near).certain_if(!recorded)
}

/// The version is at fault, unless no version would do.
fn report_search<'a>(
    search: &aws::ImageSearch,
    plan: &aws::Plan,
    cx: &'a mut PlanContext<'_>,
) -> Checked<&'a mut Fault> {
    let aws::ImageSearch { owner, name, any_version } = search;
    let architecture = plan.find_architecture(cx)?.ok_or(Unresolved)?;
    let other = any_version.as_ref().and_then(|wider| {
        let question = aws::NewestImage(search.filters_for_name(&wider.value, Some(architecture)));
        Some((wider, cx.without_evidence(|cx| cx.ask(question)).ok()?))
    });
    let (path, hint) = match other {
        Some((_, Some(newest))) => {
            (&plan.image.path, format!("; the newest of any version is {}", quoted(&newest.name)))
        }
        Some((wider, None)) => (&wider.path, ", nor does one of another version".to_owned()),
        None => (&plan.image.path, String::new()),
    };
    let message = format!(
        "no available {architecture} AMI of owner {} in {} matches {}{hint}",
        quoted(owner),
        cx.place(),
        quoted(name)
    );
    Ok(cx.report(path, format!("{owner} {name} {architecture}"), message).remedy(IF_SEARCHED))
}

/// Another set's AMI may be gone too, or be for another region or architecture.
fn can_boot(id: &str, plan: &aws::Plan, cx: &mut PlanContext<'_>) -> bool {
    if !super::is_ami_id(id) {
        return false;
    }
    let Ok(Some(image)) = cx.ask(aws::ImageById(id.to_owned())) else { return false };
    let kind = if plan.instance_type.is_set() {
        cx.hint(aws::InstanceTypeNamed(plan.instance_type.value.clone()))
    } else {
        Default::default()
    };
    image.is_available()
        && image.suits_architecture_of(&kind)
        && image.suits_boot_modes_of(&kind)
        && image.suits_network_of(&kind)
        && too_small(plan, &image).next().is_none()
}
