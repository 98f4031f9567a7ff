use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-tag-invalid",
    action: Action::Deny,
    what: "A tag has no name, a name over 128 characters or starting `aws:`, or a value over \
        256; or the instance would have more than 50 tags; or the launch puts its tags into \
        instance metadata.",
    why: "EC2 refuses the launch. The provider's own tags and the cluster's count towards the \
        50. Instance metadata takes no key with a slash, and the provider always adds one. \
        See \"Tag your Amazon EC2 resources\" in the EC2 User Guide.",
    remedy: "Shorten, rename or remove tags.",
    example: Example {
        bad: "tags: [{name: 'aws:team', value: payments}]",
        field: "tags[0].name",
        good: "tags: [{name: team, value: payments}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

const MAX_TAGS: usize = 50;
const MAX_NAME_CHARS: usize = 128;
const MAX_VALUE_CHARS: usize = 256;

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for (name, value) in &plan.tags {
        let (field, fault) = if name.value.is_empty() {
            (name, "is empty".to_owned())
        } else if name.value.chars().count() > MAX_NAME_CHARS {
            (name, format!("is longer than {MAX_NAME_CHARS} characters"))
        } else if name.value.starts_with("aws:") {
            (name, format!("{} has the prefix aws:, which AWS reserves", quoted(&name.value)))
        } else if value.value.chars().count() > MAX_VALUE_CHARS {
            (value, format!("is longer than {MAX_VALUE_CHARS} characters"))
        } else {
            continue;
        };
        cx.report(&field.path, &name.value, fault);
    }
    if plan.shows_tags.value == Some(true) {
        let message = format!("is enabled, so EC2 refuses the key {}", quoted(&plan.cluster_tag));
        cx.report(&plan.shows_tags.path, "enabled", message)
            .remedy("Keep the tags out of instance metadata.");
    }
    let count = plan.tag_count.value;
    if count > MAX_TAGS {
        cx.report(&plan.tag_count.path, "", format!("the instance would have {count} tags with the provider's and the cluster's; EC2 allows {MAX_TAGS}"));
    }
    Ok(())
}
