//! A Machine or a set with its causes, and how those fold into what stops the whole cluster. Pure.

use std::time::Duration;

use jiff::Timestamp;
use machineguard_model::{Kind, Object};

use super::controllers::Role;
use super::outage::Outage;
use super::webhook::{self, is_failed_call};
use super::{Effect, Subject, TargetKind, sets};
use crate::actuator::is_waiting;
use crate::age::is_overdue;
use crate::diagnosis::{CANNOT_BE_REBUILT, Cause, PASSING_IN_CLUSTER_API, Stage};

/// What every Machine goes through. Only its length makes it a fault.
const PASSING: [&str; 3] = ["no-node", "csr-pending", "pods-terminating"];
pub(super) const QUOTA: &str = "quota";

pub(super) struct Diagnosed<'a> {
    pub object: &'a Object,
    pub causes: Vec<Cause>,
    /// The causes that an outage turned out to explain.
    pub symptoms: Vec<Cause>,
    pub not_checked: Vec<Cause>,
    /// A set that has fewer Machines than replicas.
    pub lacks_machines: bool,
}

/// Nothing was found but that it is a controller's turn.
fn only_waits(cause: &Cause) -> bool {
    cause.root.key.starts_with("controller ") || cause.id == sets::WAITING
}

impl<'a> Diagnosed<'a> {
    pub fn new(object: &'a Object, causes: Vec<Cause>) -> Self {
        let (not_checked, causes) = causes.into_iter().partition(Cause::is_not_checked);
        Self { object, causes, symptoms: Vec::new(), not_checked, lacks_machines: false }
    }

    pub fn subject(&self) -> Subject {
        Subject {
            kind: TargetKind::Api(self.object.kind),
            family: self.object.cluster_api().map(|_| self.object.kind.family()),
            namespace: Some(self.object.metadata.namespace.clone()),
            name: self.object.name().to_owned(),
            control_plane: self.object.looks_like_control_plane(),
            replicas: None,
        }
    }

    pub fn is_unexplained(&self) -> bool {
        self.causes.iter().any(only_waits)
    }

    /// Puts the outage before the object's own causes if it holds the object, and says whether so.
    pub fn fold(&mut self, outage: &Outage, stuck_after: Duration, now: Timestamp) -> bool {
        let object = self.object;
        let is_culprit =
            object.kind == Kind::Machine && outage.culprits.iter().any(|it| it == object.name());
        let role = if object.kind == Kind::Machine { Role::Machine } else { Role::MachineSet };
        // An operator of its own runs the ControlPlaneMachineSet.
        let is_stopped =
            outage.stops.contains(&role) && object.kind != Kind::ControlPlaneMachineSet;
        let is_symptom = |cause: &Cause| {
            (is_stopped && only_waits(cause))
                || (is_culprit && cause.id == "no-annotations")
                || (outage.stops.contains(&Role::Nodelink) && cause.id == "node-not-linked")
                || (outage.cause.id == webhook::UNREACHABLE
                    && cause.evidence.iter().any(|it| is_failed_call(&it.text)))
        };
        let has_symptom = self.causes.iter().any(is_symptom);
        let has_work = self.lacks_machines
            || (object.kind == Kind::Machine
                && object.platform().is_some_and(|it| is_waiting(object, it)));
        let is_held = if outage.is_certain {
            is_culprit || has_symptom || (is_stopped && has_work)
        } else {
            has_symptom && is_overdue(object, stuck_after, now)
        };
        if is_held {
            self.symptoms.extend(self.causes.extract_if(.., |cause| is_symptom(cause)));
            self.causes.insert(0, outage.cause.clone());
        }
        is_held
    }

    /// Whether the Machine is only on its way, and has not been for too long.
    pub fn is_in_progress(&self, stuck_after: Duration, now: Timestamp) -> bool {
        let is_passing = |cause: &Cause| {
            only_waits(cause)
                || PASSING.iter().chain(&PASSING_IN_CLUSTER_API).any(|id| *id == cause.id)
        };
        let is_under_way = if self.object.kind.is_set() {
            // A new cluster's sets wait for its networks, and then for its control plane.
            self.object.cluster_api().is_some() && !self.causes.is_empty()
        } else {
            matches!(Stage::of(self.object), Some(Stage::Provisioning | Stage::Deleting))
        };
        is_under_way
            && self.causes.iter().all(is_passing)
            && !is_overdue(self.object, stuck_after, now)
    }

    pub fn is_ready(&self) -> bool {
        Stage::of(self.object).is_none()
            && self.causes.iter().all(|cause| self.effect(cause) != Effect::NotReady)
    }

    /// A MachineSet makes a Machine's successor from its template, and answers for that itself.
    pub fn is_left_to_its_set(&self, cause: &Cause) -> bool {
        cause.id == CANNOT_BE_REBUILT
            && self.object.is_in_machine_set()
            && !self.object.looks_like_control_plane()
    }

    pub fn effect(&self, cause: &Cause) -> Effect {
        let is_down = matches!(cause.id, "instance-stopped" | "instance-gone" | "instance-broken")
            || cause.evidence.iter().any(|it| it.source.starts_with("Node "))
            || cause.id == "node-gone";
        match (self.object.kind.is_set(), Stage::of(self.object)) {
            (false, _) if cause.id == CANNOT_BE_REBUILT => Effect::CannotBeRebuilt,
            (false, Some(Stage::Failed)) => Effect::Failed,
            (false, Some(Stage::Provisioning)) => Effect::Provisioning,
            (false, Some(Stage::Deleting)) => Effect::Deleting,
            (false, None) if is_down => Effect::NotReady,
            (false, None) if cause.id == QUOTA => Effect::CannotBeRebuilt,
            (false, None) => Effect::Running,
            _ if self.object.is_deleting() => Effect::Deleting,
            _ if self.lacks_machines => Effect::BelowReplicas,
            _ => Effect::CannotLaunch,
        }
    }
}
