use super::names::Name;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-instance-profile-not-found",
    action: Action::Deny,
    what: "The IAM instance profile does not exist.",
    why: "EC2 refuses the launch, and the Machine goes Failed. See IamInstanceProfileSpecification \
        in the EC2 API Reference.",
    remedy: "Create the profile, or give an existing profile's name, not its ARN or its role.",
    example: Example {
        bad: "iamInstanceProfile: {id: demo-x7k2p-worker-role}",
        field: "iamInstanceProfile.id",
        good: "iamInstanceProfile: {id: demo-x7k2p-worker-profile}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path, value: name } = &plan.instance_profile;
    if Name::InstanceProfile.allows(name)
        && cx.find(path, aws::InstanceProfileNamed(name.to_owned()))?.is_none()
    {
        let message = format!("instance profile {} does not exist in the account", quoted(name));
        cx.report(path, name, message);
    }
    Ok(())
}
