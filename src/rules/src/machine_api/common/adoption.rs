//! Which Machines the MachineSet controller gives to a set that did not create them.

use std::collections::BTreeSet;

use machineguard_model::MachineRecord;
use machineguard_model::metadata::Reference;

use crate::machine_api::prelude::*;

pub(super) const SELECTOR: &str = "spec.selector";

/// Whether the controller reconciles the set at all. Its replica count makes no difference.
fn is_reconciled(set: &Object) -> bool {
    set.kind == Kind::MachineSet
        && !set.is_deleting()
        && !set.machine_api().selector.is_empty()
        && set.machine_api().selector.fault().is_none()
        && set.machine_api().selector.matches(&set.machine_metadata().labels)
}

fn selects(set: &Object, machine: &MachineRecord) -> bool {
    // A set of workers that controls a master did not create it, and can still delete it.
    let has_adopted = |owner: &Reference| {
        owner.known_kind() == Some(Kind::MachineSet)
            && owner.name == set.name()
            && machine.is_control_plane
            && !set.looks_like_control_plane()
    };
    machine.controller.as_ref().is_none_or(has_adopted)
        && !machine.is_deleting
        && machine.namespace == set.metadata.namespace
        && set.machine_api().selector.matches(&machine.labels)
}

/// The `wanted` Machines that `set` would adopt or has adopted, as a list for a message.
pub(super) fn adopted_by(
    set: &Object,
    wanted: impl Fn(&MachineRecord) -> bool,
    cx: &mut Context<'_>,
) -> Checked<Option<String>> {
    let machines = match cx.facts().machines() {
        Err(unknown) if is_reconciled(set) => return Err(cx.leave_unchecked(SELECTOR, unknown)),
        machines => machines.unwrap_or_default(),
    };
    let adopted = machines.iter().filter(|machine| wanted(machine) && selects(set, machine));
    let names: BTreeSet<String> = adopted.map(|machine| quoted(&machine.name)).collect();
    Ok((!names.is_empty() && is_reconciled(set)).then(|| listed(names)))
}

/// The name of a stored set that would adopt `machine`.
pub(super) fn adopter_of(machine: &Object, cx: &Context<'_>) -> Option<String> {
    let record = MachineRecord::of(machine);
    let sets = cx.facts().sets(&record.namespace);
    let adopters = sets.iter().filter(|set| selects(set, &record) && is_reconciled(set));
    adopters.filter(|set| !set.is_paused()).map(|set| set.name().to_owned()).min()
}
