use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-credentials-missing",
    action: Action::Deny,
    what: "`cloudName` or `cloudsSecret.name` is not set. New workers get defaults; \
        control-plane Machines and those without a role label do not.",
    why: "The provider cannot log in, so the Machine is neither created nor deleted.",
    remedy: "Set cloudName to openstack and cloudsSecret.name to openstack-cloud-credentials, \
        or to your own.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::SpecEdit,
        bad: "cloudName: null",
        field: "cloudName",
        good: "cloudName: openstack",
    },
    check: Check::OpenStackSpec(check),
};

fn check(spec: &OpenStackSpec, cx: &mut Context<'_>) -> Checked {
    cx.require("cloudName", &spec.cloud_name);
    cx.require("cloudsSecret.name", spec.clouds_secret.as_ref().map_or("", |secret| &secret.name));
    Ok(())
}
