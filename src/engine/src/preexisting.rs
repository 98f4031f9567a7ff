//! Tells the faults that an update introduces from those that it inherits. Pure.

use machineguard_model::{Action, Finding, Kind, Object};
use machineguard_rules::{self as rules, Fault, Outcome, UncheckedField, Unevaluated};

/// An update is denied only for what it introduces.
pub(crate) fn excuse_old_faults(
    faults: &mut [Fault],
    before: &Outcome,
    object: &Object,
    old: &Object,
) {
    let old_findings = || before.faults.iter().map(|fault| &fault.finding);
    // A value can move between the template and a failure domain.
    let may_move = object.kind == Kind::ControlPlaneMachineSet;
    let same_spec = object.launches == old.launches;
    let mut unmatched: Vec<&Finding> = old_findings().collect();
    for fault in faults.iter_mut().filter(|fault| fault.finding.action == Action::Deny) {
        let (new, stopped) = (&fault.finding, was_stopped(fault));
        let same = |old: &&Finding| {
            old.rule == new.rule
                && old.value == new.value
                // Two expressions that were stopped say nothing of a spec that changed.
                && (!stopped || same_spec)
                && (may_move || unindexed(written_at(old)).eq(unindexed(written_at(new))))
        };
        let matched = unmatched.iter().position(same).map(|index| unmatched.swap_remove(index));
        // Mending broken credentials reveals old faults, and must not be blamed for them.
        let hid_it = |it: &UncheckedField| {
            // A validation's own field need not be the one whose fact was unknown.
            let field = if rules::find(&new.rule).is_some() { &new.field } else { &it.field };
            it.rule == new.rule && same_setting(object, old, field)
        };
        let was_hidden = || before.unchecked.iter().any(hid_it);
        // Where the old faults of a rule were cut short, this one may be among the rest.
        let was_cut = || {
            old_findings().filter(|old| old.rule == new.rule).count() >= rules::MAX_FAULTS_PER_RULE
        };
        // The stored object is judged last, with what is left of the expressions' time.
        let was_not_judged = || {
            before.faults.iter().any(|old| {
                was_stopped(old)
                    && old.finding.rule == new.rule
                    && old.finding.action != Action::Deny
            })
        };
        if matched.is_some() || was_hidden() || was_cut() || was_not_judged() {
            fault.certain_if(false);
        }
    }
}

fn was_stopped(fault: &Fault) -> bool {
    fault.unevaluated == Some(Unevaluated::OutOfBudget)
}

/// Many faults share the field of one link.
fn written_at(finding: &Finding) -> &str {
    finding.source.as_ref().map_or(&finding.field, |source| &source.field)
}

/// A path without its list indexes, which shift when an entry is inserted.
fn unindexed(field: &str) -> impl Iterator<Item = &str> {
    field.split(['[', ']']).filter(|part| part.parse::<usize>().is_err())
}

/// Whether the top-level providerSpec field that `field` lies in is the same in both objects. A
/// link stands for all that lies behind it.
pub(crate) fn same_setting(object: &Object, old: &Object, field: &str) -> bool {
    if object.cluster_api().is_some() {
        let [new, old] = [object, old].map(|it| it.launches.iter().map(|launch| &launch.spec));
        return new.eq(old);
    }
    let key = setting(object.kind, field);
    let values = |object: &Object| -> Vec<_> {
        object.launches.iter().map(|launch| launch.spec.canonical().get(key).cloned()).collect()
    };
    !key.is_empty() && values(object) == values(old)
}

fn setting(kind: Kind, field: &str) -> &str {
    let within = field.strip_prefix(&(kind.provider_field("") + ".")).unwrap_or_default();
    within.split(['.', '[']).next().unwrap_or_default()
}
