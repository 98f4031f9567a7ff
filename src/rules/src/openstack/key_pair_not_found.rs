use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-key-pair-not-found",
    action: Action::Deny,
    what: "The key pair does not exist for the user that the credentials name.",
    why: "Nova refuses the server after its ports were made, and those can later block an \
        uninstall.",
    remedy: "Import the key pair as that user, or remove keyName: RHCOS takes its keys from \
        Ignition.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "keyName: opps",
        field: "keyName",
        good: "keyName: ops",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    if spec.key_name.is_empty() {
        return Ok(());
    }
    let names = cx.need("keyName", os::KeyPairs)?;
    if !names.iter().any(|name| os::same_name(name, &spec.key_name)) {
        cx.not_found("keyName", "key pair", &spec.key_name, names.iter().map(String::as_str));
    }
    Ok(())
}
