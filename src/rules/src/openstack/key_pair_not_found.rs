use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-key-pair-not-found",
    action: Action::Deny,
    what: "The key pair does not exist for the user that the credentials name.",
    why: "Nova refuses the server after its ports were made, and those can later block an \
        uninstall.",
    remedy: "Import the key pair as that user, or name none and give the keys in the user \
        data.",
    example: Example {
        bad: "keyName: opps",
        field: "keyName",
        good: "keyName: ops",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if plan.key_pair.is_set() && plan.find_key_pairs(cx)?.is_empty() {
        let names = cx.hint(os::KeyPairs);
        cx.not_found(&plan.key_pair, "key pair", names.iter().map(String::as_str));
    }
    Ok(())
}
