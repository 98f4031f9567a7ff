use machineguard_model::decode::DecodeIssueKind;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "provider-spec-malformed",
    action: Action::Deny,
    what: "A providerSpec field has a type that the provider cannot decode.",
    why: "The provider fails on the whole spec, so the Machine is neither created nor deleted.",
    remedy: "Correct the value; numbers and booleans take no quotes.",
    example: Example {
        bad: "blockDevices: [{ebs: {volumeSize: '120'}}]",
        field: "blockDevices[0].ebs.volumeSize",
        good: "blockDevices: [{ebs: {volumeSize: 120}}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    for issue in &object.machine_api().provider_issues {
        if let DecodeIssueKind::WrongType { expected, found } = &issue.kind {
            let is_skipped = object.platform() == Some(Platform::Aws)
                && crate::machine_api::aws::older_providers::is_unknown(
                    &issue.path,
                    cx.input.cluster,
                );
            let message = format!("must be {expected}, not {found}");
            cx.report(&object.kind.provider_field(&issue.path), found, message)
                .certain_if(!is_skipped);
        }
    }
    Ok(())
}
