use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-server-group-unusable",
    action: Action::Deny,
    what: "The server group's id does not exist or belongs to another name than the one given, \
        or the name alone matches several groups. Under Cluster API, a name must match one. The \
        Machine API's provider creates a group that is missing, unless Nova does not take its \
        name.",
    why: "The provider fails the Machine.",
    remedy: "Give the id of one existing group, or a unique name.",
    example: Example {
        bad: "serverGroupID: 0c7e5b1a-52f4-4d3c-8b0e-7a9d1c2e3f01\nserverGroupName: infra",
        field: "serverGroupName",
        good: "serverGroupName: infra",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let (id, Field { path, value: name }) = (&plan.server_group_id, &plan.server_group_name);
    match plan.find_server_groups(cx)?.as_slice() {
        [] if id.is_set() => {
            cx.not_found(id, "server group", []);
        }
        [] if !name.is_empty() && !plan.creates_server_group => {
            let groups = cx.hint(os::ServerGroups);
            cx.not_found(
                &plan.server_group_name,
                "server group",
                groups.iter().map(|it| &*it.name),
            );
        }
        [] => {
            if let Some(flaw) = flaw_of_name(name) {
                let message = format!("Nova will not create a group {}: it {flaw}", quoted(name));
                cx.report(path, name, message).remedy("Choose another name.");
            }
        }
        [group, ..] if !name.is_empty() && group.name != *name => {
            let actual = quoted(&group.name);
            let message = format!("is {}, but group {} is called {actual}", quoted(name), group.id);
            cx.report(path, name, message);
        }
        groups @ [_, _, ..] if !id.is_set() => {
            let (count, ids) = (groups.len(), listed(groups.iter().map(|group| &group.id)));
            let message = format!(
                "{count} server groups in {} are called {}: {ids}",
                cx.place(),
                quoted(name)
            );
            cx.report(path, name, message);
        }
        _ => {}
    }
    Ok(())
}

fn flaw_of_name(name: &str) -> Option<&'static str> {
    if name.trim() != name {
        Some("starts or ends with white space")
    } else if name.contains(char::is_control) {
        Some("has a control character")
    } else if name.chars().count() > 255 {
        Some("is longer than 255 characters")
    } else {
        None
    }
}
