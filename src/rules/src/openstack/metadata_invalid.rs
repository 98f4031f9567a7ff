use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-metadata-invalid",
    action: Action::Deny,
    what: "A key of the server's metadata is not 1 to 255 letters, digits, spaces and `-_:.`, or \
        a value is over 255 characters. More than 128 entries only warn, as that limit is a \
        quota.",
    why: "Nova refuses the server, and the Machine stays in Provisioning.",
    remedy: "Rename or shorten the entry.",
    example: Example {
        bad: "serverMetadata: {example.com/team: payments}",
        field: "serverMetadata[example.com/team]",
        good: "serverMetadata: {team: payments}",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

const MAX_CHARS: usize = 255;
const DEFAULT_QUOTA: usize = 128;

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path, value: metadata } = &plan.metadata;
    for os::MetadataEntry { path, key, value } in metadata {
        let message = if !(1..=MAX_CHARS).contains(&key.len())
            || !key.chars().all(|c| c.is_ascii_alphanumeric() || "-_:. ".contains(c))
        {
            format!("the key is not 1 to {MAX_CHARS} letters, digits, spaces and -_:.")
        } else if value.chars().count() > MAX_CHARS {
            format!("the value is longer than {MAX_CHARS} characters")
        } else {
            continue;
        };
        cx.report(path, key, message);
    }
    let count = metadata.len();
    if count > DEFAULT_QUOTA {
        let message = format!("has {count} entries, and Nova's default quota is {DEFAULT_QUOTA}");
        cx.report(path, "", message).certain_if(false);
    }
    Ok(())
}
