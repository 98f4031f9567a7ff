//! The sets and masters of one cluster, and what each new Machine of theirs would take.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use machineguard_engine::{Change, Engine, WaitLimit};
use machineguard_model::autoscaling::ACCELERATOR_LABEL;
use machineguard_model::capacity::{Claim, Totals};
use machineguard_model::facts::Unknown;
use machineguard_model::{Action, Finding, Kind, Object, ObjectName, names};
use serde_json::Value;

use super::footprint::Footprint;

const CONCURRENT_READS: usize = 16;

/// A set, or a Machine that is in no MachineSet.
pub struct Member {
    pub object: Arc<Object>,
    /// How many Machines a MachineSet has.
    pub existing: i64,
    /// A MachineSet's autoscaler's.
    pub maximum: Option<i64>,
}

#[derive(Clone, Default)]
pub struct Census {
    pub(super) sets: Vec<ScalingSet>,
    /// Of an active ControlPlaneMachineSet, one for each failure domain.
    pub(super) template_masters: Vec<Footprint>,
    pub(super) template_replicas: i64,
    /// Of the Machines that are in no MachineSet.
    pub(super) masters: Vec<Footprint>,
    pub(super) lone_workers: Vec<Footprint>,
    /// The same, of those that have yet to launch.
    pub(super) new_workers: Vec<Footprint>,
    /// The sets whose Machines cannot be counted, each with the reason.
    pub(super) uncounted: Vec<(ObjectName, &'static str)>,
}

#[derive(Clone)]
pub(super) struct ScalingSet {
    pub name: ObjectName,
    /// Its place among the members that were read.
    pub index: usize,
    pub existing: i64,
    pub replicas: i64,
    pub maximum: Option<i64>,
    pub target: i64,
    pub footprint: Footprint,
    /// What would fail every launch, if that was asked.
    pub fault: Option<Finding>,
    /// Its role and its taints, which decide what may run there.
    pub purpose: (String, BTreeSet<[String; 3]>),
    pub accelerator: Option<String>,
    pub is_in_lost_zone: bool,
}

impl ScalingSet {
    pub fn growth(&self) -> i64 {
        (self.target - self.existing).max(0)
    }

    /// An autoscaler may have raised the count that a manifest gives.
    pub fn present(&self) -> i64 {
        self.replicas.max(self.existing)
    }

    pub fn claims(&self) -> &[Claim] {
        &self.footprint.claims
    }
}

impl Census {
    /// `with_faults` also asks whether each set's spec can launch at all.
    pub async fn read(
        engine: &Engine,
        members: impl IntoIterator<Item = Member>,
        with_faults: bool,
        wait_limit: WaitLimit,
    ) -> Self {
        let read = |(index, member): (usize, Member)| async move {
            let object = &member.object;
            let fault = async {
                if !with_faults || object.kind != Kind::MachineSet {
                    return None;
                }
                let forecast = engine.forecast(object, Change::None, wait_limit).await;
                forecast.findings.into_iter().find(|finding| finding.action == Action::Deny)
            };
            let (footprints, fault) =
                futures::join!(Footprint::read(engine, object, wait_limit), fault);
            (index, member, footprints, fault)
        };
        let mut census = Self::default();
        let members = members.into_iter().enumerate().filter(|(_, it)| is_counted(&it.object));
        let mut members = stream::iter(members).map(read).buffered(CONCURRENT_READS);
        while let Some((index, member, footprints, fault)) = members.next().await {
            let object = &member.object;
            match object.kind {
                Kind::MachineSet => census.add_set(index, &member, footprints, fault),
                Kind::ControlPlaneMachineSet => {
                    census.template_masters = footprints;
                    census.template_replicas = object.wanted_machines();
                }
                Kind::Machine if object.is_control_plane() => census.masters.extend(footprints),
                Kind::Machine if object.has_instance() => census.lone_workers.extend(footprints),
                Kind::Machine => census.new_workers.extend(footprints),
                _ => {}
            }
        }
        census
    }

    fn add_set(
        &mut self,
        index: usize,
        &Member { ref object, existing, maximum }: &Member,
        mut footprints: Vec<Footprint>,
        fault: Option<Finding>,
    ) {
        let name = ObjectName::of(object);
        if object.is_paused() {
            return self.uncounted.push((name, "Cluster API manages it"));
        }
        let replicas = object.wanted_machines();
        if replicas < 0 || object.decode_issues.iter().any(|it| it.path == "spec.replicas") {
            return self.uncounted.push((name, "its replicas are not a count"));
        }
        let Some(footprint) = footprints.pop() else {
            return self.uncounted.push((name, "it has no providerSpec for AWS or OpenStack"));
        };
        let role = object.machine_metadata().labels.get(names::ROLE_LABEL);
        let taints = object.raw.pointer("/spec/template/spec/taints").and_then(Value::as_array);
        let taints = taints.into_iter().flatten().map(|taint| {
            let text = |key| taint.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
            ["key", "value", "effect"].map(text)
        });
        // Its controller makes the missing replicas, whatever the maximum.
        let at_least = if replicas > existing { replicas } else { 0 };
        self.sets.push(ScalingSet {
            name,
            index,
            existing,
            replicas,
            maximum,
            target: maximum.unwrap_or(replicas).max(at_least),
            footprint,
            fault,
            purpose: (role.cloned().unwrap_or_default(), taints.collect()),
            accelerator: object
                .machine_api()
                .machine
                .metadata
                .labels
                .get(ACCELERATOR_LABEL)
                .cloned(),
            is_in_lost_zone: false,
        });
    }

    /// Finds the project or account of each set, by which other clusters are known to share it.
    pub async fn locate(&mut self, engine: &Engine) -> Result<(), Unknown> {
        let of_sets = self.sets.iter_mut().map(|set| &mut set.footprint);
        let mut known = BTreeMap::new();
        for footprint in of_sets.chain(&mut self.template_masters).chain(&mut self.masters) {
            if !known.contains_key(&footprint.account) {
                let cloud = engine.cloud(&footprint.account)?;
                // Two inventories were taken at different times, and do not add up.
                let Some(compute) = cloud.compute() else { continue };
                known.extend([(Arc::clone(&footprint.account), compute.location().await?)]);
            }
            footprint.location = known.get(&footprint.account).cloned();
        }
        Ok(())
    }

    /// Any of these may be the next master.
    pub(super) fn successors(&self) -> &[Footprint] {
        if self.template_masters.is_empty() { &self.masters } else { &self.template_masters }
    }

    /// One for each master, also where only their set is known.
    pub(super) fn each_master(&self) -> impl Iterator<Item = &Footprint> {
        let planned = self.template_replicas.clamp(0, 5).try_into().unwrap_or_default();
        let planned = if self.masters.is_empty() { planned } else { 0 };
        self.masters.iter().chain(self.template_masters.iter().cycle().take(planned))
    }

    /// With every set at its target.
    pub(super) fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        self.sets.iter().for_each(|set| totals.add(set.claims(), set.growth()));
        self.new_workers.iter().for_each(|worker| totals.add(&worker.claims, 1));
        totals
    }
}

/// An inactive control-plane set launches nothing.
fn is_counted(object: &Object) -> bool {
    !object.is_deleting()
        && (object.kind != Kind::ControlPlaneMachineSet || object.machine_api().active)
}
