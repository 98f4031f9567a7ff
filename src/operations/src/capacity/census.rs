//! The sets and masters of one cluster, and what each new Machine of theirs would take.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use machineguard_engine::{Change, Engine, WaitLimit};
use machineguard_model::autoscaling::ACCELERATOR_LABEL;
use machineguard_model::capacity::{Claim, Totals};
use machineguard_model::{Action, Finding, Kind, Object, ObjectName, names};
use serde_json::Value;

use super::footprint::Footprint;
use super::members::{Member, Uncounted, share, stands_for_machines, workload_cluster};

pub(super) const CONCURRENT_READS: usize = 16;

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
    /// Of the KubeadmControlPlanes that start a new Machine before an old one goes.
    pub(super) surging_masters: Vec<Footprint>,
    pub(super) uncounted: Vec<Uncounted>,
    /// What else may make a sum too small.
    pub(super) doubts: Vec<String>,
}

/// A set, or the part of a KubeadmControlPlane that is in one failure domain.
#[derive(Clone)]
pub(super) struct ScalingSet {
    pub name: ObjectName,
    /// Its place among the members that were read.
    pub index: usize,
    /// That of its Nodes, unless it is the cluster at hand.
    pub cluster: Option<ObjectName>,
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

    pub fn is_control_plane(&self) -> bool {
        self.name.kind == Kind::KubeadmControlPlane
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
                if !with_faults
                    || !object.kind.is_set()
                    || object.kind == Kind::ControlPlaneMachineSet
                {
                    return None;
                }
                let forecast = engine.forecast(object, Change::None, wait_limit).await;
                forecast.findings.into_iter().find(|finding| finding.action == Action::Deny)
            };
            let (footprints, fault) =
                futures::join!(Footprint::read(engine, object, wait_limit), fault);
            (index, member, footprints, fault)
        };
        let (mut census, mut uncounted) = (Self::default(), Vec::new());
        let members = members.into_iter().enumerate().filter(|(_, Member { object, .. })| {
            stands_for_machines(object)
                && Uncounted::of(object).map(|why| uncounted.push(why)).is_none()
        });
        let mut members = stream::iter(members).map(read).buffered(CONCURRENT_READS);
        while let Some((index, member, footprints, fault)) = members.next().await {
            let object = &member.object;
            let is_at_hand = workload_cluster(object).is_none();
            match object.kind {
                Kind::ControlPlaneMachineSet => {
                    census.template_masters = footprints;
                    census.template_replicas = object.wanted_machines();
                }
                kind if kind.is_set() => census.add_set(index, &member, footprints, fault),
                _ if is_at_hand && object.is_control_plane() => census.masters.extend(footprints),
                _ if !object.has_instance() => census.new_workers.extend(footprints),
                _ if is_at_hand => census.lone_workers.extend(footprints),
                _ => {}
            }
        }
        drop(members);
        Uncounted::drop_copies(&mut uncounted, census.sets.iter().map(|set| set.name.clone()));
        census.tell_accounts_apart(engine).await;
        Self { uncounted, ..census }
    }

    fn add_set(
        &mut self,
        index: usize,
        &Member { ref object, existing, maximum }: &Member,
        footprints: Vec<Footprint>,
        fault: Option<Finding>,
    ) {
        let domains = footprints.len();
        let node_labels = &object.machine_api().machine.metadata.labels;
        for (domain, footprint) in footprints.into_iter().enumerate() {
            let [replicas, existing] =
                [object.wanted_machines(), existing].map(|count| share(count, domain, domains));
            if domain > 0 && replicas == 0 && existing == 0 {
                break;
            }
            if object.kind == Kind::KubeadmControlPlane && surges(object) {
                self.surging_masters.push(footprint.clone());
            }
            // Its controller makes the missing replicas, whatever the maximum.
            let at_least = if replicas > existing { replicas } else { 0 };
            self.sets.push(ScalingSet {
                name: ObjectName::of(object),
                index,
                cluster: workload_cluster(object),
                existing,
                replicas,
                maximum,
                target: maximum.unwrap_or(replicas).max(at_least),
                footprint,
                fault: fault.clone(),
                purpose: purpose(object),
                accelerator: node_labels.get(ACCELERATOR_LABEL).cloned(),
                is_in_lost_zone: false,
            });
        }
    }

    /// Any of these may be the next master.
    pub(super) fn successors(&self) -> impl Iterator<Item = &Footprint> + Clone {
        let own =
            if self.template_masters.is_empty() { &self.masters } else { &self.template_masters };
        own.iter().chain(&self.surging_masters)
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

fn purpose(set: &Object) -> (String, BTreeSet<[String; 3]>) {
    let role = set.machine_metadata().labels.get(names::ROLE_LABEL);
    let taints =
        if set.kind == Kind::NodePool { "/spec/taints" } else { "/spec/template/spec/taints" };
    let taints = set.raw.pointer(taints).and_then(Value::as_array).into_iter().flatten();
    let taints = taints.map(|taint| {
        let text = |key| taint.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
        ["key", "value", "effect"].map(text)
    });
    (role.cloned().unwrap_or_default(), taints.collect())
}

/// With a `maxSurge` of 0, a KubeadmControlPlane deletes a Machine before it makes the next.
fn surges(control_plane: &Object) -> bool {
    let strategies = ["/spec/rollout/strategy", "/spec/rolloutStrategy"].into_iter();
    let mut written = strategies
        .filter_map(|at| control_plane.raw.pointer(at)?.pointer("/rollingUpdate/maxSurge"));
    written.all(|surge| surge != 0 && surge != "0")
}
