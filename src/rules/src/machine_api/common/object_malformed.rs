use machineguard_model::decode::DecodeIssueKind;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "object-malformed",
    action: Action::Deny,
    what: "A field outside the providerSpec has the wrong type.",
    why: "The controllers cannot decode the object, and one such object can stall their watch \
        for all others.",
    remedy: "Correct the value; quote it if it is meant as text.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachineSet,
        bad: "metadata: {labels: {ssd: false}}",
        field: "metadata.labels.ssd",
        good: "metadata: {labels: {ssd: 'false'}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    for issue in &object.decode_issues {
        if let DecodeIssueKind::WrongType { expected, found } = &issue.kind {
            let field = if issue.path.is_empty() { "object" } else { &issue.path };
            cx.report(field, found, format!("must be {expected}, not {found}"));
        }
    }
    Ok(())
}
