use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-user-data-secret-unnamed",
    action: Action::Deny,
    what: "`userDataSecret` is present without a name. New workers get a default.",
    why: "The Machine stays in Provisioning.",
    remedy: "Name the Secret, usually worker-user-data or master-user-data.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::SpecEdit,
        bad: "userDataSecret: {name: ''}",
        field: "userDataSecret.name",
        good: "userDataSecret: {name: worker-user-data}",
    },
    check: Check::OpenStackSpec(check),
};

fn check(spec: &OpenStackSpec, cx: &mut Context<'_>) -> Checked {
    if let Some(secret) = &spec.user_data_secret {
        cx.require("userDataSecret.name", &secret.name);
    }
    Ok(())
}
