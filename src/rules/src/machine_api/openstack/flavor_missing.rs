use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-flavor-missing",
    action: Action::Deny,
    what: "`flavor` is not set.",
    why: "The provider fails the Machine.",
    remedy: "Name a flavor.",
    example: Example {
        bad: "flavor: null",
        field: "flavor",
        good: "flavor: m1.large",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStackSpec(check),
};

fn check(spec: &OpenStackSpec, cx: &mut Context<'_>) -> Checked {
    cx.require("flavor", &spec.flavor);
    Ok(())
}
