//! Whether the quota has room for the Machines that an object is to launch next.

use std::collections::HashMap;
use std::sync::Arc;

use machineguard_engine::{Change, Engine, Verdict, WaitLimit};
use machineguard_model::{Kind, MachineRecord, Object, ObjectName};
use machineguard_rules::concerns_capacity;
use serde_json::Value;

/// Whether the object is one from which Machines are launched: a set, or a master.
pub fn needs_room(object: &Object) -> bool {
    if object.cluster_api().is_none() {
        return object.kind != Kind::Machine || object.is_control_plane();
    }
    // A deployment stands for its sets.
    object.kind.is_set() && object.owner().is_none() && object.idle().is_none()
}

/// What the rules about shared limits say of this object alone, whatever the policies do.
///
/// A set needs room for all its replicas that lack an instance or, if none does, for one
/// more. Anything else needs room for one Machine: a master's successor starts before it goes.
pub async fn room(engine: &Engine, object: &Object, wait_limit: WaitLimit) -> Verdict {
    let mut verdict = if !object.kind.is_set() {
        engine.forecast(object, Change::Create, wait_limit).await
    } else {
        let wanted = i32::try_from(object.wanted_machines()).unwrap_or(i32::MAX);
        let existing = existing(engine, object).and_then(|count| i32::try_from(count).ok());
        let launched = existing.map_or(wanted, |count| count.min(wanted));
        let old = object.scaled_to(launched);
        let grown = object.scaled_to(wanted.max(launched.saturating_add(1)));
        engine.forecast(&grown, Change::Update { old: &old }, wait_limit).await
    };
    verdict.findings.retain(|finding| concerns_capacity(&finding.rule));
    verdict.unchecked.retain(|field| concerns_capacity(&field.rule));
    verdict
}

/// For one set. [`Existing`] serves many.
pub fn existing(engine: &Engine, set: &Object) -> Option<i64> {
    if set.kind == Kind::MachineSet { Existing::new(engine) } else { Existing(None) }.of(set)
}

/// For each set of Cluster API, how many of the Machines in its status have no instance yet.
#[derive(Default)]
pub struct Waiting(HashMap<ObjectName, i64>);

impl Waiting {
    pub fn among<'a>(objects: impl Iterator<Item = &'a Object> + Clone) -> Self {
        let owner = |object: &Object| {
            let (kind, name) = object.owner()?;
            Some(ObjectName::new(kind, &object.metadata.namespace, name))
        };
        let mut counts = HashMap::new();
        let machines = objects.clone().filter(|it| it.kind == Kind::CapiMachine);
        for set in machines.filter(|it| !it.has_instance() && !it.is_deleting()).filter_map(owner) {
            *counts.entry(set).or_default() += 1;
        }
        for set in objects.filter(|it| it.kind == Kind::CapiMachineSet) {
            if let Some((deployment, &count)) = owner(set).zip(counts.get(&ObjectName::of(set))) {
                *counts.entry(deployment).or_default() += count;
            }
        }
        Self(counts)
    }

    /// From what [`Existing`] has counted.
    pub fn deduct(&self, set: &ObjectName, existing: i64) -> i64 {
        (existing - self.0.get(set).copied().unwrap_or_default()).max(0)
    }
}

/// The cluster's Machines by the name of their owner, or `None` if they could not be listed.
pub struct Existing(Option<HashMap<String, Vec<Arc<MachineRecord>>>>);

impl Existing {
    pub fn new(engine: &Engine) -> Self {
        Self(engine.view().machines().ok().map(|machines| {
            let mut by_owner: HashMap<_, Vec<_>> = HashMap::new();
            for machine in machines.into_iter().filter(|machine| !machine.is_deleting) {
                let owner = machine.controller.as_ref().map(|owner| owner.name.clone());
                by_owner.entry(owner.unwrap_or_default()).or_default().push(machine);
            }
            by_owner
        }))
    }

    /// How many Machines of a set use the quota already, if that is known.
    /// `status.replicas` also counts those that still wait for an instance.
    pub fn of(&self, set: &Object) -> Option<i64> {
        if !set.kind.is_set() || set.kind == Kind::ControlPlaneMachineSet {
            return None;
        }
        let counted = set.raw.pointer("/status/replicas").and_then(Value::as_i64);
        let counted = counted.map(|count| count.clamp(0, i32::MAX.into()));
        if set.kind != Kind::MachineSet {
            return Some(counted.unwrap_or_default());
        }
        let Some(by_owner) = &self.0 else { return counted };
        // A set adopts the Machines that it selects and that have no owner.
        let candidates = [set.name(), ""].into_iter().flat_map(|it| by_owner.get(it)).flatten();
        let (mut launched, mut waiting) = (0, 0);
        for machine in candidates.filter(|it| {
            it.namespace == set.metadata.namespace && set.machine_api().selector.matches(&it.labels)
        }) {
            match machine.bound_instance_id.is_some() || machine.annotated_server_id.is_some() {
                true => launched += 1,
                false => waiting += 1,
            }
        }
        Some((counted.unwrap_or_default() - waiting).max(launched))
    }
}
