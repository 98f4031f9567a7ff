use super::MAX_NEUTRON_CHARS;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-tag-invalid",
    action: Action::Deny,
    what: "A server tag is empty, is over 60 characters, or holds a comma or a slash; or the \
        server would have more than 50 tags. A port's tag of over 255 characters only warns.",
    why: "Nova refuses the server. What the provider adds counts towards the 50: two tags in the \
        Machine API, and the cluster's in Cluster API. If Neutron refuses a port's tag, the \
        Machine API's provider goes on with a port that has no tag or trunk. Cluster API's keeps \
        trying.",
    remedy: "Shorten, rename or remove tags.",
    example: Example {
        bad: "tags: [team/payments]",
        field: "tags[0]",
        good: "tags: [team=payments]",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

const MAX_TAGS: usize = 50;

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for Field { path, value: tag } in &plan.tags {
        let fault =
            if tag.is_empty() { Some("is empty".to_owned()) } else { super::tag_fault(tag) };
        if let Some(fault) = fault {
            cx.refuse(path, tag, &fault);
        }
    }
    let count = plan.tag_count.value;
    if count > MAX_TAGS {
        let message = format!(
            "the server would have {count} tags with the provider's; Nova allows {MAX_TAGS}"
        );
        cx.report(&plan.tag_count.path, "", message);
    }
    for Field { path, value: tag } in &plan.port_tags {
        if tag.chars().count() > MAX_NEUTRON_CHARS {
            let fault = format!("is longer than {MAX_NEUTRON_CHARS} characters");
            let message = format!("{} {fault}, so the port gets no tag or trunk", quoted(tag));
            cx.report(path, tag, message).certain_if(false);
        }
    }
    Ok(())
}
