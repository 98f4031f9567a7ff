use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-efa-unsupported",
    action: Action::Deny,
    what: "An Elastic Fabric Adapter is asked for on an instance type that has none.",
    why: "EC2 refuses the launch, and the Machine goes Failed.",
    remedy: "Use an instance type with EFA, or remove networkInterfaceType.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "networkInterfaceType: EFA",
        field: "networkInterfaceType",
        good: "networkInterfaceType: EFA\ninstanceType: p4d.24xlarge",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    if spec.network_interface_type == "EFA"
        && super::resolve::instance_type(spec, cx)?
            .is_some_and(|kind| kind.efa_supported == Some(false))
    {
        cx.report(
            "networkInterfaceType",
            &spec.instance_type,
            format!("{} does not support EFA", quoted(&spec.instance_type)),
        );
    }
    Ok(())
}
