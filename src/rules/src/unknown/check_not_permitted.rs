use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "check-not-permitted",
    action: Action::Audit,
    what: "A check needs an AWS permission that the provider's own credentials do not have. \
        Or an OpenStack cloud does not show the project one of its limits.",
    why: "This is the normal state of a cluster, so it is logged once and counted, not repeated \
        on every apply.",
    remedy: "Give machineguard read-only credentials of its own.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::ScaleWithStockCredentials,
        bad: "spec: {replicas: 3}",
        field: "spec.template.spec.providerSpec.value.iamInstanceProfile.id",
        good: "# A scale-down asks the cloud nothing.\nspec: {replicas: 1}",
    },
    check: Check::Engine,
};
