use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "secret-name-invalid",
    action: Action::Deny,
    what: "The spec gives a Secret a name or namespace that Kubernetes does not allow.",
    why: "No such Secret can ever exist, so the Machine is never launched.",
    remedy: "Correct it. A name has only lower-case letters, digits, dashes and dots, and a \
        namespace has no dots.",
    example: Example {
        bad: "userDataSecret: {name: worker_user_data}",
        field: "userDataSecret.name",
        good: "userDataSecret: {name: worker-user-data}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Launch(check),
};

fn check(launch: &Launch, cx: &mut Context<'_>) -> Checked {
    let object = cx.input.object;
    let credentials = match launch.account.platform {
        Platform::Aws => "credentialsSecret",
        Platform::OpenStack => "cloudsSecret",
    };
    for (field, secret, is_needed) in [
        (credentials, Some(&launch.account.secret), true),
        ("userDataSecret", launch.user_data.as_ref(), !cx.input.was_launched()),
    ] {
        let Some(secret) = secret.filter(|secret| !secret.name.is_empty()) else { continue };
        let is_inherited = secret.namespace == object.metadata.namespace;
        for (key, value, is_valid) in [
            ("name", &secret.name, secret.has_valid_name()),
            ("namespace", &secret.namespace, is_inherited || secret.has_valid_namespace()),
        ] {
            if !is_valid {
                let message = format!("{} cannot be a Secret's {key}", quoted(value));
                cx.report(&format!("{field}.{key}"), value, message).certain_if(is_needed);
            }
        }
    }
    Ok(())
}
