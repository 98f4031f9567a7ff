use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-efa-unsupported",
    action: Action::Deny,
    what: "An Elastic Fabric Adapter is asked for on an instance type that has none.",
    why: "EC2 refuses the launch, and the Machine goes Failed. See NetworkInfo in the EC2 API \
        Reference.",
    remedy: "Use an instance type with EFA, or ask for a plain network interface.",
    example: Example {
        bad: "networkInterfaceType: EFA",
        field: "networkInterfaceType",
        good: "networkInterfaceType: EFA\ninstanceType: p4d.24xlarge",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if plan.uses_efa.value
        && super::lookup::instance_type(plan, cx)?.is_some_and(|it| it.efa_supported == Some(false))
    {
        let name = &plan.instance_type.value;
        cx.refuse(&plan.uses_efa.path, name, "does not support EFA");
    }
    Ok(())
}
