//! The state machine: from a Machine and the last task's result, what to write and what to do next.
//!
//! Pure. All that must outlast a crash is in the Machine.

mod deletion;
mod live;

use std::time::Duration;

use jiff::Timestamp;
use machineguard_cloud::{CreateError, Instance, Progress, Stage};
use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::Condition;
use machineguard_model::{ClusterInfo, Object, Platform, names};
use serde_json::Value;

use super::editor::MachineEditor;
use crate::age;
use crate::diagnosis::SharedInstance;

const EXISTS: &str = "InstanceExists";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    Find,
    Create,
    Maintain(Box<Instance>),
    Drain(String),
    Delete,
    DeleteNode(String),
}

/// The result of the last [`Task`].
#[derive(Clone, Debug)]
pub enum TaskResult {
    /// No task has run yet.
    None,
    Found(Result<Vec<Instance>, Unknown>),
    Created(Result<Progress<Instance>, CreateError>),
    Maintained(Result<(), Unknown>),
    Drained(Result<Progress<()>, String>),
    Deleted(Result<Progress<()>, Unknown>),
    NodeDeleted(Result<(), String>),
    /// The task was not done, because another Machine records the instance.
    Shared(SharedInstance),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Do(Task),
    Stop(Outcome),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing more can be done until the Machine changes.
    Settled,
    /// The same, for a reason that deserves a Warning.
    Blocked(Problem),
    /// What is under way.
    Waiting(String),
    /// A failure that may be temporary.
    Retry(Problem),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// For the Event.
    pub reason: &'static str,
    pub message: String,
}

pub struct Decision {
    /// To be stored before `next` begins.
    pub machine: Value,
    pub next: Next,
}

/// `grace` is how long a new instance may be invisible.
pub fn decide(
    machine: &Object,
    result: &TaskResult,
    cluster: &ClusterInfo,
    grace: Duration,
    now: Timestamp,
) -> Decision {
    let mut step = Step { machine, editor: MachineEditor::new(machine, cluster, now), grace, now };
    let next = step.next(result);
    Decision { machine: step.editor.finish(), next }
}

/// Whether the Machine, by its own account, is waiting for a controller of `platform`.
pub fn is_waiting(machine: &Object, platform: Platform) -> bool {
    if machine.platform() != Some(platform) || machine.belongs_to_cluster_api() {
        return false;
    }
    if machine.is_deleting() {
        return has_finalizer(machine) && !waits_for_hook(machine);
    }
    has_cluster(machine)
        && match machine.machine_api().status.phase.as_str() {
            "Running" | "Failed" => false,
            "Provisioned" => machine.machine_api().status.node_ref.is_some(),
            _ => true,
        }
}

struct Step<'a> {
    machine: &'a Object,
    editor: MachineEditor<'a>,
    grace: Duration,
    now: Timestamp,
}

impl Step<'_> {
    fn next(&mut self, result: &TaskResult) -> Next {
        let machine = self.machine;
        if machine.platform().is_none() || machine.belongs_to_cluster_api() {
            return SETTLED;
        }
        if let TaskResult::Created(Ok(Progress::Done(instance))) = result
            && machine.bound_instance_id().is_none()
        {
            // Whatever became of the Machine meanwhile, the id must not be lost.
            self.editor.record(instance);
            self.not_visible();
        }
        if machine.is_deleting() {
            self.editor.derived_conditions();
            self.editor.phase("Deleting");
            return if has_finalizer(machine) { self.deleting(result) } else { SETTLED };
        }
        if !has_cluster(machine) {
            let message = format!("The Machine lacks the label {}.", names::CLUSTER_LABEL);
            return blocked("FailedValidate", message);
        }
        if !has_finalizer(machine) {
            self.editor.finalizer(true);
        }
        if machine.machine_api().status.phase == "Failed" {
            return SETTLED;
        }
        self.editor.derived_conditions();
        self.live(result)
    }

    fn is_recent(&self, time: &str) -> bool {
        time.parse().is_ok_and(|time| age::is_recent(time, self.grace, self.now))
    }
}

/// The recorded instance and no other. Without a record, one that has ended may be a namesake's.
pub fn own_instance<'a>(machine: &Object, found: &'a [Instance]) -> Option<&'a Instance> {
    found.iter().find(|instance| match machine.bound_instance_id() {
        Some(id) => instance.id == id,
        None => instance.stage != Stage::Ended,
    })
}

/// Whether a lifecycle hook stands before the next stage of deletion.
fn waits_for_hook(machine: &Object) -> bool {
    let hooks = &machine.machine_api().machine.lifecycle_hooks;
    let must_drain = machine.node_to_drain().is_some();
    let next_hooks = if must_drain { &hooks.pre_drain } else { &hooks.pre_terminate };
    !next_hooks.is_empty()
}

fn has_finalizer(machine: &Object) -> bool {
    machine.metadata.finalizers.iter().any(|name| name == names::MACHINE_FINALIZER)
}

fn has_cluster(machine: &Object) -> bool {
    machine.cluster_label().is_some_and(|cluster| !cluster.is_empty())
}

fn condition<'a>(machine: &'a Object, kind: &str) -> Option<&'a Condition> {
    machine.machine_api().status.conditions.iter().find(|condition| condition.kind == kind)
}

const SETTLED: Next = Next::Stop(Outcome::Settled);

fn waiting(what: &str) -> Next {
    Next::Stop(Outcome::Waiting(what.to_owned()))
}

fn blocked(reason: &'static str, message: impl ToString) -> Next {
    Next::Stop(Outcome::Blocked(Problem { reason, message: message.to_string() }))
}

fn retry(reason: &'static str, message: impl ToString) -> Next {
    Next::Stop(Outcome::Retry(Problem { reason, message: message.to_string() }))
}
