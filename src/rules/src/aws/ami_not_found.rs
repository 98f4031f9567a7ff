use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ami-not-found",
    action: Action::Deny,
    what: "The AMI does not exist in the region, or is not shared with the account.",
    why: "EC2 refuses the launch, and the Machine goes Failed.",
    remedy: "AMI ids differ by region; use the one that the cluster's other Machines boot from.",
    example: Example {
        bad: "ami: {id: ami-0fffffffffffffff0}",
        field: "ami.id",
        good: "ami: {id: ami-0a1b2c3d4e5f60718}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if super::lookup::ami(plan, cx)?.is_none() {
        let siblings = cx.plans_of_sets();
        let in_use = siblings.iter().filter_map(|it| Some(it.aws()?.image.value.id()));
        let recorded = already_runs_on(Setting::Image, cx);
        cx.not_found(&cx.input.plan.image(), "AMI", in_use).certain_if(!recorded);
    }
    Ok(())
}
