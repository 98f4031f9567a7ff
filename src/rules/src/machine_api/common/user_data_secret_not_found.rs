use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "user-data-secret-not-found",
    action: Action::Warn,
    what: "The user-data Secret that the spec names does not exist, or has no `userData`.",
    why: "The Machine stays in Provisioning until it does. This only warns, because GitOps may \
        create the Secret a moment later.",
    remedy: "Create the Secret, or correct the name.",
    example: Example {
        bad: "userDataSecret: {name: infra-user-data}",
        field: "userDataSecret",
        good: "userDataSecret: {name: worker-user-data}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Launch(check),
};

fn check(launch: &Launch, cx: &mut Context<'_>) -> Checked {
    if let Some(secret) = &launch.user_data {
        super::require_secret(cx, "userDataSecret", secret, Some("userData"));
    }
    Ok(())
}
