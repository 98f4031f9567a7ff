use crate::machine_api::aws::unquoted_value_in_update;
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "provider-spec-unquoted-value",
    action: Action::Warn,
    what: "A number or boolean stands where the providerSpec takes text.",
    why: "It is turned into text, but not always the text that was typed: YAML reads `4.10` as \
        4.1 and `no` as false.",
    remedy: "Put the value in quotes.",
    example: Example {
        bad: "tags: [{name: cost-centre, value: 4711}]",
        field: "tags[0].value",
        good: "tags: [{name: cost-centre, value: '4711'}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    for (path, text) in unquoted_value_in_update::unquoted_values(cx.input, false) {
        let message = format!("is not a string, and is read as {}", quoted(text));
        cx.report(&object.kind.provider_field(path), text, message);
    }
    Ok(())
}
