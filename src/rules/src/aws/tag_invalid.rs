use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-tag-invalid",
    action: Action::Deny,
    what: "A tag has no name, a name over 128 characters or starting `aws:`, or a value over \
        256; or the instance would have more than 50 tags.",
    why: "EC2 refuses the launch. The provider's two tags and the cluster's `resourceTags` \
        count towards the 50.",
    remedy: "Shorten, rename or remove tags.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "tags: [{name: 'aws:team', value: payments}]",
        field: "tags[0].name",
        good: "tags: [{name: team, value: payments}]",
    },
    check: Check::Aws(check),
};

const MAX_TAGS: usize = 50;
const PROVIDER_TAGS: usize = 2;
const MAX_NAME_CHARS: usize = 128;
const MAX_VALUE_CHARS: usize = 256;

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    let mut names = std::collections::BTreeSet::new();
    let sent = spec
        .tags
        .iter()
        .enumerate()
        .filter(|(_, tag)| !tag.is_reserved() && names.insert(&tag.name));
    for (index, tag) in sent {
        let (key, fault) = if tag.name.is_empty() {
            ("name", "is empty".to_owned())
        } else if tag.name.chars().count() > MAX_NAME_CHARS {
            ("name", format!("is longer than {MAX_NAME_CHARS} characters"))
        } else if tag.name.starts_with("aws:") {
            ("name", format!("{} has the prefix aws:, which AWS reserves", quoted(&tag.name)))
        } else if tag.value.chars().count() > MAX_VALUE_CHARS {
            ("value", format!("is longer than {MAX_VALUE_CHARS} characters"))
        } else {
            continue;
        };
        cx.report(&format!("tags[{index}].{key}"), &tag.name, fault);
    }
    let count = spec.effective_tags(cx.input.cluster).len() + PROVIDER_TAGS;
    if count > MAX_TAGS {
        cx.report("tags", "", format!("the instance would have {count} tags with the provider's and the cluster's; EC2 allows {MAX_TAGS}"));
    }
    Ok(())
}
