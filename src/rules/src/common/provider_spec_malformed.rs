use machineguard_model::decode::Oddity;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "provider-spec-malformed",
    action: Action::Deny,
    what: "A providerSpec field has a type that the provider cannot decode.",
    why: "The provider fails on the whole spec, so the Machine is neither created nor deleted.",
    remedy: "Correct the value; numbers and booleans take no quotes.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "blockDevices: [{ebs: {volumeSize: '120'}}]",
        field: "blockDevices[0].ebs.volumeSize",
        good: "blockDevices: [{ebs: {volumeSize: 120}}]",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    for remark in &object.provider_remarks {
        if let Oddity::WrongType { expected, found } = &remark.oddity {
            let is_skipped = object.dispatch.platform() == Some(Platform::Aws)
                && crate::aws::older_providers::is_unknown(&remark.path, cx.situation.cluster);
            cx.report(
                &object.kind.provider_field(&remark.path),
                found,
                format!("must be {expected}, not {found}"),
            )
            .certain_if(!is_skipped);
        }
    }
    Ok(())
}
