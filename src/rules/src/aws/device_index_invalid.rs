use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-device-index-invalid",
    action: Action::Deny,
    what: "The index of the only network interface is not 0.",
    why: "The provider asks for one network interface. EC2 refuses an instance without a \
        primary interface, whose index is 0. See InstanceNetworkInterfaceSpecification in the \
        EC2 API Reference.",
    remedy: "Set the index to 0, or remove it.",
    example: Example {
        bad: "deviceIndex: 1",
        field: "deviceIndex",
        good: "deviceIndex: 0",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path, value: index } = &plan.interface_index;
    if *index != 0 {
        cx.report(path, index, format!("is {index}, but the only network interface must have 0"));
    }
    Ok(())
}
