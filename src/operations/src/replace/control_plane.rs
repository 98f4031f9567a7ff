//! When the control plane can spare a member.

use machineguard_model::names::SKIP_DRAIN_ANNOTATION;
use machineguard_model::{Behaviour, Object};

use super::machine::{has_etcd_hook, may_be_master, node_name};
use super::{ClusterState, successor};

/// Why `old` must stay for now. It need not be healthy itself: its VM may be lost.
pub(super) fn objections(state: &ClusterState, old: &Object) -> Vec<String> {
    if !may_be_master(old) {
        return Vec::new();
    }
    let ours = state.successor_of(old);
    let mut objections = Vec::new();
    for member in other_masters(state, old).filter(|it| !successor::succeeds(it, old)) {
        let name = member.name();
        // Of two replacements that started together, the later one gives way.
        if let Some(replaced) = still_replacing(state, member)
            && ours.is_none_or(|ours| creation_order(member) < creation_order(ours))
        {
            objections.push(format!(
                "{name} is still replacing {replaced}, and the control plane is replaced one \
                 Machine at a time"
            ));
        } else if let Some(why) = state.unready(member) {
            objections.push(format!("control-plane Machine {name} {why}"));
        }
    }
    if let Some(replaced) = still_replacing(state, old) {
        objections.push(format!("{} is itself still replacing {replaced}", old.name()));
    }
    if old.skips_drain() && has_etcd_hook(old) && state.unready(old).is_none() {
        objections.push(format!(
            "the annotation {SKIP_DRAIN_ANNOTATION} on {} would skip the etcd hook; remove it",
            old.name()
        ));
    }
    objections
}

/// How to get rid of `successor`. With no command if the cluster may rely on it by now.
pub(super) fn rollback_advice(state: &ClusterState, old: &Object, successor: &Object) -> String {
    // A controller also fails a Machine whose instance it merely cannot see.
    let may_serve = state.has_ready_node(successor)
        || (node_name(successor).is_some() && successor.machine_api().status.phase != "Failed");
    let others = other_masters(state, old)
        .filter(|other| may_be_master(old) && other.name() != successor.name());
    let unready = |it: &Object| Some(format!("{} {}", it.name(), state.unready(it)?));
    let objections: Vec<_> = [old].into_iter().chain(others).filter_map(unready).collect();
    if !may_serve || objections.is_empty() {
        format!("To delete the successor: {}", state.kubectl.delete(successor))
    } else {
        format!("Keep the successor for now, since it has a Node and {}", objections.join(", and "))
    }
}

/// What the user has to do about the etcd member of `old`, if anything.
pub(super) fn manual_etcd_step(state: &ClusterState, old: &Object) -> Option<String> {
    let healthy = old.machine_api().status.phase != "Failed" && state.has_ready_node(old);
    let why = if !old.is_control_plane() && !has_etcd_hook(old) {
        return None;
    } else if !has_etcd_hook(old) {
        "it lacks the etcd operator's hook"
    } else if !healthy && !state.cluster.has(Behaviour::EtcdRemovesUnhealthyMember) {
        "this release's etcd operator removes no unhealthy member, and holds the deletion until then"
    } else {
        return None;
    };
    Some(format!("remove the etcd member of {} by hand: {why}", old.name()))
}

fn other_masters<'a>(state: &'a ClusterState, old: &'a Object) -> impl Iterator<Item = &'a Object> {
    state.machines.iter().filter(|it| may_be_master(it) && it.name() != old.name())
}

fn still_replacing<'a>(state: &ClusterState, machine: &'a Object) -> Option<&'a str> {
    let (name, uid) = successor::predecessor(machine)?;
    state.machine(name).is_some_and(|old| old.metadata.uid == uid).then_some(name)
}

fn creation_order(machine: &Object) -> (&str, &str) {
    (&machine.metadata.creation_timestamp, machine.name())
}
