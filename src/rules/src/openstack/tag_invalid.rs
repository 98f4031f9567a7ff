use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-tag-invalid",
    action: Action::Deny,
    what: "A server tag is empty, is over 60 characters, or holds a comma or a slash; or the \
        server would have more than 50 tags.",
    why: "Nova refuses the server. The provider's two tags count towards the 50.",
    remedy: "Shorten, rename or remove tags.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewSpec,
        bad: "tags: [team/payments]",
        field: "tags[0]",
        good: "tags: [team=payments]",
    },
    check: Check::OpenStack(check),
};

const MAX_TAGS: usize = 50;
const PROVIDER_TAGS: usize = 2;

fn check(spec: &os::Spec, cx: &mut Context<'_>) -> Checked {
    for (index, tag) in spec.tags.iter().enumerate() {
        if let Some(fault) =
            if tag.is_empty() { Some("is empty".to_owned()) } else { super::tag_fault(tag) }
        {
            cx.report(&format!("tags[{index}]"), tag, format!("{} {fault}", quoted(tag)));
        }
    }
    // The provider removes no duplicates, and Nova counts them.
    let count = spec.tags.len() + PROVIDER_TAGS;
    if count > MAX_TAGS {
        cx.report(
            "tags",
            "",
            format!(
                "the server would have {count} tags with the provider's; Nova allows {MAX_TAGS}"
            ),
        );
    }
    Ok(())
}
