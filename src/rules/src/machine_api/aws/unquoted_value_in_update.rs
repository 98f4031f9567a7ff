use std::collections::BTreeSet;

use machineguard_model::decode::DecodeIssueKind;

use crate::ReviewInput;
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-unquoted-value-in-update",
    action: Action::Deny,
    what: "An update puts a number or boolean where the providerSpec takes text.",
    why: "The stock mutator turns it into text only on creation. From OpenShift 4.10 the AWS \
        provider cannot decode it, and stops reconciling the object. The types are those of \
        AWSMachineProviderConfig in OpenShift's API reference.",
    remedy: "Put the value in quotes.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::SpecEdit,
        bad: "tags: [{name: cost-centre, value: 4711}]",
        field: "tags[0].value",
        good: "tags: [{name: cost-centre, value: '4711'}]",
    },
    check: Check::Object(check),
};

/// The path and text of each number or boolean that stands for a string.
fn unquoted(object: &Object) -> impl Iterator<Item = (&str, &str)> {
    object.machine_api().provider_issues.iter().filter_map(|issue| match &issue.kind {
        DecodeIssueKind::Unquoted { text } => Some((issue.path.as_str(), text.as_str())),
        _ => None,
    })
}

/// The unquoted values that this rule reports, or those left to `provider-spec-unquoted-value`.
pub(crate) fn unquoted_values<'a>(
    input: ReviewInput<'a>,
    introduced: bool,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let is_fatal = input.object.platform() == Some(Platform::Aws)
        && !input.cluster.has(Behaviour::AwsReadsUnquotedValues);
    let old = input.old().filter(|_| is_fatal);
    let earlier: Option<BTreeSet<&str>> =
        old.map(|old| unquoted(old).map(|(_, text)| text).collect());
    unquoted(input.object).filter(move |(_, text)| {
        earlier.as_ref().is_some_and(|earlier| !earlier.contains(text)) == introduced
    })
}

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    for (path, text) in unquoted_values(cx.input, true) {
        cx.report(&object.kind.provider_field(path), text, format!("must be a string, not {text}"));
    }
    Ok(())
}
