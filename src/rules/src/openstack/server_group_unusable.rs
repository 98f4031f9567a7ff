use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-server-group-unusable",
    action: Action::Deny,
    what: "`serverGroupID` does not exist or has another name than `serverGroupName`, or the \
        name alone matches several groups. A name that matches none passes: the provider \
        creates it, unless Nova does not take that name.",
    why: "The provider fails the Machine.",
    remedy: "Give the id of one existing group, or a unique name.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "serverGroupID: 0c7e5b1a-52f4-4d3c-8b0e-7a9d1c2e3f01\nserverGroupName: infra",
        field: "serverGroupName",
        good: "serverGroupName: infra",
    },
    check: Check::OpenStack(check),
};

fn check(spec: &machine_api::openstack::Spec, cx: &mut Context<'_>) -> Checked {
    let (id, name) = (&spec.server_group_id, &spec.server_group_name);
    if !id.is_empty() {
        match cx.need("serverGroupID", os::ServerGroups)?.iter().find(|group| group.id == *id) {
            None => {
                cx.not_found("serverGroupID", "server group", id, []);
            }
            Some(group) if !name.is_empty() && group.name != *name => {
                cx.report(
                    "serverGroupName",
                    name,
                    format!(
                        "is {}, but group {} is called {}",
                        quoted(name),
                        group.id,
                        quoted(&group.name)
                    ),
                );
            }
            Some(_) => {}
        }
    } else if !name.is_empty() {
        let groups = cx.need("serverGroupName", os::ServerGroups)?;
        let ids: Vec<&String> =
            groups.iter().filter(|group| group.name == *name).map(|group| &group.id).collect();
        if ids.len() > 1 {
            let message = format!(
                "{} server groups in {} are called {}: {}",
                ids.len(),
                cx.place(),
                quoted(name),
                listed(ids)
            );
            cx.report("serverGroupName", name, message);
        } else if let Some(flaw) = flaw_of_name(name).filter(|_| ids.is_empty()) {
            let message = format!("Nova will not create a group {}: it {flaw}", quoted(name));
            cx.report("serverGroupName", name, message).remedy("Choose another name.");
        }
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
