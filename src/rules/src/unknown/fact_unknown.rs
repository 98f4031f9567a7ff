use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "fact-unknown",
    action: Action::Warn,
    what: "A field could not be checked. The cloud failed or refused the credentials, or \
        machineguard lacks the credentials or the objects that it needs. The message says which.",
    why: "A cloud that does not answer has not said that anything is missing, so the request is \
        admitted.",
    remedy: "Run `machineguard check` on it once that is mended.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::ScaleInOutage,
        bad: "spec: {replicas: 3}",
        field: "spec.template.spec.providerSpec.value.image",
        good: "# A scale-down asks the cloud nothing.\nspec: {replicas: 1}",
    },
    check: Check::Engine,
};
