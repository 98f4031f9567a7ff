use machineguard_model::bounded::{MAX_VALUES, oversized_field};

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "object-too-large",
    action: Action::Deny,
    what: "The object holds over 10,000 values, or nests them over 100 deep.",
    why: "A real Machine has about a hundred values. To bound its memory, machineguard leaves the \
        largest parts of such an object unread. One that is already stored can still be edited, \
        scaled and deleted.",
    remedy: "Remove the field, or shorten it.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachineSet,
        bad: "spec:\n  notes:\n    - &a [0, 0, 0, 0, 0, 0, 0, 0, 0, 0]\n    \
            - &b [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a]\n    \
            - &c [*b, *b, *b, *b, *b, *b, *b, *b, *b, *b]\n    \
            - [*c, *c, *c, *c, *c, *c, *c, *c, *c, *c]",
        field: "spec.notes",
        good: "# The same set without the notes.\nspec: {notes: null}",
    },
    check: Check::AnyObject(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    if let Some(field) = oversized_field(&object.raw) {
        // The bound is ours, so a stored object is not certain to fail.
        let is_request = !matches!(cx.input.change, Change::None);
        let message = format!(
            "is too large or too deep to be checked; an object may hold {MAX_VALUES} values"
        );
        cx.report(&field, "", message).certain_if(is_request);
    }
    Ok(())
}
