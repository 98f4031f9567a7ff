use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-flavor-not-found",
    action: Action::Deny,
    what: "No flavor that the project may use has exactly this name, or this id.",
    why: "The provider fails the Machine. It takes no id in place of a name, nor the reverse, \
        and letter case matters in a name.",
    remedy: "Name a flavor from `openstack flavor list`.",
    example: Example {
        bad: "flavor: m1.smal",
        field: "flavor",
        good: "flavor: m1.small",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if plan.flavor.is_set() && plan.find_flavors(cx)?.is_empty() {
        let (flavors, recorded) = (cx.hint(os::Flavors), already_runs_on(Setting::Size, cx));
        if plan.is_flavor_id {
            let fault = cx.not_found(&plan.flavor, "the flavor with the id", []);
            if let Some(flavor) = flavors.iter().find(|flavor| flavor.name == plan.flavor.value) {
                fault.remedy(format!(
                    "That is a name; use the flavor's id, {}.",
                    quoted(&flavor.id)
                ));
            }
            return Ok(());
        }
        let fault = cx.not_found(&plan.flavor, "flavor", flavors.iter().map(|it| it.name.as_str()));
        fault.certain_if(!recorded);
        if let Some(flavor) = flavors.iter().find(|flavor| flavor.id == plan.flavor.value) {
            fault
                .remedy(format!("That is an id; use the flavor's name, {}.", quoted(&flavor.name)));
        }
    }
    Ok(())
}
