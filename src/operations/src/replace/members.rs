//! When the control plane can spare a member.

use machineguard_model::names::SKIP_DRAIN_ANNOTATION;
use machineguard_model::{Behaviour, Object};

use super::snapshot::{Snapshot, node_name};
use super::successor::{self, ETCD_HOOK};

/// A Machine whose role is in doubt is taken for a master.
pub(super) fn may_be_master(machine: &Object) -> bool {
    !machine.is_known_worker() || has_etcd_hook(machine)
}

/// Why `old` must stay for now. It need not be healthy itself: its VM may be lost.
pub(super) fn objections(snapshot: &Snapshot, old: &Object) -> Vec<String> {
    if !may_be_master(old) {
        return Vec::new();
    }
    let ours = snapshot.successor_of(old);
    let others = snapshot.machines.iter().filter(|machine| {
        may_be_master(machine) && machine.name() != old.name() && !successor::succeeds(machine, old)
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
    if old.skips_drain() && has_etcd_hook(old) && snapshot.unready(old).is_none() {
        objections.push(format!(
            "the annotation {SKIP_DRAIN_ANNOTATION} on {} would skip the etcd hook; remove it",
            old.name()
        ));
    }
    objections
}

/// How to get rid of `successor`. With no command if the cluster may rely on it by now.
pub(super) fn way_back(snapshot: &Snapshot, old: &Object, successor: &Object) -> String {
    // A controller also fails a Machine whose instance it merely cannot see.
    let may_serve = snapshot.has_ready_node(successor)
        || (node_name(successor).is_some() && successor.view.status.phase != "Failed");
    let mut objections = Vec::new();
    if may_serve {
        objections.extend(snapshot.unready(old).map(|why| format!("{} {why}", old.name())));
        let others = snapshot.machines.iter().filter(|machine| {
            may_be_master(old)
                && may_be_master(machine)
                && ![old.name(), successor.name()].contains(&machine.name())
        });
        objections.extend(
            others.filter_map(|it| Some(format!("{} {}", it.name(), snapshot.unready(it)?))),
        );
    }
    if objections.is_empty() {
        format!("To delete the successor: {}", snapshot.kubectl.delete(successor))
    } else {
        format!("Keep the successor for now, since it has a Node and {}", objections.join(", and "))
    }
}

/// What the user has to do about the etcd member of `old`, if anything.
pub(super) fn etcd_chore(snapshot: &Snapshot, old: &Object) -> Option<String> {
    let healthy = old.view.status.phase != "Failed" && snapshot.has_ready_node(old);
    let why = if !old.is_control_plane() && !has_etcd_hook(old) {
        return None;
    } else if !has_etcd_hook(old) {
        "it lacks the etcd operator's hook"
    } else if !healthy && !snapshot.cluster.has(Behaviour::EtcdRemovesUnhealthyMember) {
        "this release's etcd operator removes no unhealthy member, and holds the deletion until then"
    } else {
        return None;
    };
    Some(format!("remove the etcd member of {} by hand: {why}", old.name()))
}

fn still_replacing<'a>(snapshot: &Snapshot, machine: &'a Object) -> Option<&'a str> {
    let (name, uid) = successor::predecessor(machine)?;
    snapshot.machine(name).is_some_and(|old| old.metadata.uid == uid).then_some(name)
}

fn seniority(machine: &Object) -> (&str, &str) {
    (&machine.metadata.creation_timestamp, machine.name())
}

fn has_etcd_hook(machine: &Object) -> bool {
    machine.view.machine.lifecycle_hooks.pre_drain.iter().any(|hook| hook.name == ETCD_HOOK)
}
