use machineguard_model::Access;
use machineguard_model::cluster_api::identity;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "credentials-secret-not-found",
    action: Action::Warn,
    what: "The credentials Secret that the spec or its cluster's identity names does not exist, or \
        has no `clouds.yaml`.",
    why: "The Machine waits until it does. This only warns, because GitOps may create the \
        Secret a moment later. The cloud is not checked meanwhile.",
    remedy: "Create the Secret, or correct the name.",
    example: Example {
        bad: "credentialsSecret: {name: aws-credentials}",
        field: "credentialsSecret",
        good: "credentialsSecret: {name: aws-cloud-credentials}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AnyLaunch(check),
};

fn check(launch: &Launch, cx: &mut Context<'_>) -> Checked {
    let (field, key) = match launch.account.platform {
        Platform::Aws => ("credentialsSecret", None),
        Platform::OpenStack => ("cloudsSecret", Some("clouds.yaml")),
    };
    let field = match &launch.account.access {
        Access::Direct => field,
        Access::Identity(named) if named.kind.has_providers_secret() => identity::FIELD,
        Access::Identity(_) | Access::Closed(_) => return Ok(()),
    };
    super::require_secret(cx, field, &launch.account.secret, key);
    Ok(())
}
