use machineguard_model::text::is_misspelling;
use machineguard_model::{Finding, syntax};

use super::object_metadata_invalid::written_namespace;
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "namespace-unexpected",
    action: Action::Deny,
    what: "A manifest's namespace is a misspelling of `openshift-machine-api`. Any other that is \
        outside `--namespace` only warns. Only `check` reports this.",
    why: "The Machine API's controllers watch one namespace. Anywhere else the object is refused, \
        or is stored and launches nothing.",
    remedy: "Correct the namespace. If it is meant, name it with --namespace.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::MachineSetFile,
        bad: "metadata: {namespace: openshift-machine-apl}",
        field: "metadata.namespace",
        good: "metadata: {namespace: openshift-machine-api}",
    },
    check: Check::Manifest,
};

pub(super) fn check(object: &Object, namespaces: &[String]) -> Option<Finding> {
    let written = written_namespace(object).filter(|it| syntax::is_dns_label(it))?;
    if namespaces.iter().any(|namespace| namespace == written) {
        return None;
    }
    // `team-b` beside `team-a` is no slip, and nor is `openshift-machine-api-2`.
    let stock = names::DEFAULT_NAMESPACE;
    let is_numbered = written.strip_prefix(stock).is_some_and(|rest| {
        rest.is_empty() || rest.starts_with(|c: char| c == '-' || c.is_ascii_digit())
    });
    let (action, fault) = if is_misspelling(written, stock) && !is_numbered {
        (Action::Deny, format!("is not the Machine API's namespace; did you mean {stock:?}?"))
    } else if namespaces.is_empty() {
        (Action::Warn, "is no Machine API namespace, since there is none".to_owned())
    } else {
        (Action::Warn, format!("is outside --namespace, which is {}", listed(namespaces)))
    };
    let message = format!("{} {fault}", quoted(written));
    Some(Finding { action, ..RULE.finding("metadata.namespace", written, message) })
}
