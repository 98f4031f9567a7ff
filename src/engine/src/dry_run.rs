//! Which objects are worth a dry run of their launch. Pure.

use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{Object, Platform};

use crate::Verdict;

/// A MachineSet speaks for its workers. Theirs would also come just as the provider needs the calls.
pub(crate) fn is_due(object: &Object, review: &Verdict) -> bool {
    let is_of_a_set = object.is_in_machine_set() && !object.is_control_plane();
    object.machine_api().dispatch.platform() == Some(Platform::Aws)
        && !(is_of_a_set || object.is_deleting() || object.is_paused() || review.is_denied())
}

/// A failure that the review has waited for already, and that a dry run would meet again.
pub(crate) fn outage(review: &Verdict) -> Option<&Unknown> {
    use Cause::{Credentials, Throttled, Timeout, Unauthenticated, Unavailable};
    let of_rules =
        review.unchecked.iter().filter(|it| !it.rule.is_empty() && !it.unknown.is_optional);
    of_rules.map(|it| &it.unknown).find(|it| {
        matches!(it.cause, Credentials | Throttled | Timeout | Unauthenticated | Unavailable)
    })
}
