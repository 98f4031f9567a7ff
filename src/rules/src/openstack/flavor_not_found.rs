use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-flavor-not-found",
    action: Action::Deny,
    what: "No flavor that the project may use has exactly this name.",
    why: "The provider fails the Machine. It takes names, not ids, and letter case matters.",
    remedy: "Name a flavor from `openstack flavor list`.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "flavor: m1.smal",
        field: "flavor",
        good: "flavor: m1.small",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let flavors = super::resolve::flavors(spec, cx)?;
    if !flavors.iter().any(|flavor| flavor.name == spec.flavor) {
        let recorded = already_runs_on(Effect::Size, cx);
        let fault = cx.not_found(
            "flavor",
            "flavor",
            &spec.flavor,
            flavors.iter().map(|flavor| flavor.name.as_str()),
        );
        fault.certain_if(!recorded);
        if let Some(flavor) = flavors.iter().find(|flavor| flavor.id == spec.flavor) {
            fault
                .remedy(format!("That is an id; use the flavor's name, {}.", quoted(&flavor.name)));
        }
    }
    Ok(())
}
