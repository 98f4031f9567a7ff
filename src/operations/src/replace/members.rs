//! When the control plane can spare a member.

use machineguard_model::Object;
use machineguard_model::names::SKIP_DRAIN_ANNOTATION;

use super::snapshot::Snapshot;
use super::successor::{self, ETCD_HOOK};

/// Why `old` must stay for now. It need not be healthy itself: its VM may be lost.
pub(super) fn objections(snapshot: &Snapshot, old: &Object) -> Vec<String> {
    if !old.is_control_plane() {
        return Vec::new();
    }
    let ours = snapshot.successor_of(old);
    let others = snapshot.machines.iter().filter(|machine| {
        machine.is_control_plane()
            && machine.name() != old.name()
            && !successor::succeeds(machine, old)
    });
    let mut objections = Vec::new();
    for member in others {
        let name = member.name();
        // Of two replacements that started together, the later one gives way.
        if let Some(replaced) = still_replacing(snapshot, member)
            && ours.is_none_or(|ours| seniority(member) < seniority(ours))
        {
            objections.push(format!(
                "{name} is still replacing {replaced}, and the control plane is replaced one \
                 Machine at a time"
            ));
        } else if let Some(why) = snapshot.unready(member) {
            objections.push(format!("control-plane Machine {name} {why}"));
        }
    }
    if let Some(replaced) = still_replacing(snapshot, old) {
        objections.push(format!("{} is itself still replacing {replaced}", old.name()));
    }
    if skips_etcd_hook(old) && snapshot.unready(old).is_none() {
        objections.push(format!(
            "the annotation {SKIP_DRAIN_ANNOTATION} on {} would skip the etcd hook; remove it",
            old.name()
        ));
    }
    objections
}

fn still_replacing<'a>(snapshot: &Snapshot, machine: &'a Object) -> Option<&'a str> {
    let (name, uid) = successor::predecessor(machine)?;
    snapshot.machine(name).is_some_and(|old| old.metadata.uid == uid).then_some(name)
}

fn seniority(machine: &Object) -> (&str, &str) {
    (&machine.metadata.creation_timestamp, machine.name())
}

fn skips_etcd_hook(machine: &Object) -> bool {
    machine.skips_drain()
        && machine.machine.lifecycle_hooks.pre_drain.iter().any(|hook| hook.name == ETCD_HOOK)
}
