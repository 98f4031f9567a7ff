use machineguard_model::decode::DecodeIssueKind;
use machineguard_model::text::near_matches;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "provider-spec-unknown-key",
    action: Action::Warn,
    what: "The providerSpec has a key that the provider does not know.",
    why: "It has no effect, and on AWS the stock mutator deletes it without a word. It only \
        warns because a newer provider may know it.",
    remedy: "Correct the key or remove it.",
    example: Example {
        bad: "spotMarketOption: {}",
        field: "spotMarketOption",
        good: "spotMarketOptions: {}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Object(check),
};

/// Suggestions are costly, and only this many faults of a rule are shown.
const MAX_KEYS: usize = 20;

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    let unknown =
        object.machine_api().provider_issues.iter().filter_map(|issue| match &issue.kind {
            DecodeIssueKind::UnknownKey { key, known } => Some((&issue.path, key, *known)),
            _ => None,
        });
    for (path, key, known) in unknown.take(MAX_KEYS) {
        let message = match nearest(key, known) {
            Some(nearest) => format!("is not a known key; did you mean {}?", quoted(nearest)),
            None => "is not a known key".to_owned(),
        };
        cx.report(&object.kind.provider_field(path), key, message);
    }
    Ok(())
}

/// A misspelling of a known key, or else a part of one, as `zone` is of `availabilityZone`.
fn nearest(key: &str, known: &'static [&'static str]) -> Option<&'static str> {
    let part = key.to_lowercase();
    let containing =
        || known.iter().copied().find(|name| part.len() > 2 && name.to_lowercase().contains(&part));
    near_matches(key, known.iter().copied()).first().copied().or_else(containing)
}
