use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-instance-type-missing",
    action: Action::Deny,
    what: "`instanceType` is not set. On creation, a providerSpec gets a default.",
    why: "The stock webhook refuses it, and nothing is defaulted on update. See `instanceType` of \
        AWSMachineProviderConfig in OpenShift's API reference.",
    remedy: "Name an instance type.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::SpecEdit,
        bad: "instanceType: null",
        field: "instanceType",
        good: "instanceType: m5.large",
    },
    check: Check::AwsSpecs(check, check_capa),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    cx.require("instanceType", &spec.instance_type);
    Ok(())
}

fn check_capa(spec: &CapaSpec, cx: &mut Context<'_>) {
    cx.require("instanceType", &spec.machine.instance_type);
}
