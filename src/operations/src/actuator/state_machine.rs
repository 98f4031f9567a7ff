//! The state machine: from a Machine and the last task's result, what to write and what to do next.
//!
//! Pure. All that must outlast a crash is in the Machine.

use std::time::Duration;

use jiff::Timestamp;
use machineguard_cloud::{CreateError, Instance, Progress, Stage};
use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::Condition;
use machineguard_model::names::{DRAINED_CONDITION, UNSUPPORTED_REASON as UNSUPPORTED};
use machineguard_model::{ClusterInfo, Object, Platform, names};
use serde_json::Value;

use super::editor::MachineEditor;
use crate::age;
use crate::diagnosis::{SHARED_REASON, SharedInstance, recorded_location};

const EXISTS: &str = "InstanceExists";
const CREATION_FAILED: &str = "MachineCreationFailed";
const CANNOT_TELL: &str = "ErrorCheckingProvider";
const NOT_VISIBLE: &str = "InstanceNotVisible";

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

    fn live(&mut self, result: &TaskResult) -> Next {
        match result {
            TaskResult::Found(Ok(found)) => match own_instance(self.machine, found) {
                Some(instance) => self.present(instance),
                None => self.absent(),
            },
            TaskResult::Found(Err(unknown)) => {
                let message = format!("Failed to check if machine exists: {unknown}");
                self.editor.mark_unknown(EXISTS, CANNOT_TELL, &message);
                retry("FailedUpdate", message)
            }
            TaskResult::Created(Ok(Progress::Done(instance))) if instance.stage == Stage::Ended => {
                self.gone()
            }
            TaskResult::Created(Ok(Progress::Waiting(what))) => {
                self.not_created();
                waiting(what)
            }
            TaskResult::Created(Err(error)) => self.refused(error),
            TaskResult::Maintained(Ok(())) => {
                self.provisioned();
                SETTLED
            }
            TaskResult::Maintained(Err(unknown)) => retry("FailedUpdate", unknown),
            TaskResult::Shared(shared) => self.not_adopted(shared),
            _ => Next::Do(Task::Find),
        }
    }

    fn present(&mut self, instance: &Instance) -> Next {
        if instance.stage == Stage::Ended {
            return self.gone();
        }
        self.editor.record(instance);
        self.editor.mark_true(EXISTS, "");
        if self.machine.machine_api().status.phase.is_empty() {
            self.editor.phase("Provisioning");
        }
        match &instance.stage {
            Stage::Started => Next::Do(Task::Maintain(Box::new(instance.clone()))),
            Stage::Broken(fault) => {
                self.provisioned();
                blocked("InstanceBroken", format!("Instance {} is broken: {fault}", instance.id))
            }
            Stage::Starting | Stage::Ended => waiting("the instance to start"),
        }
    }

    fn absent(&mut self) -> Next {
        let exists = condition(self.machine, EXISTS);
        if !self.machine.was_provisioned() {
            if exists.is_none_or(|exists| exists.reason != UNSUPPORTED) {
                self.not_created();
            }
            self.editor.phase("Provisioning");
            return Next::Do(Task::Create);
        }
        let invisible = exists.filter(|exists| exists.reason == NOT_VISIBLE);
        // An instance that became a Node is not new.
        if self.machine.machine_api().status.node_ref.is_some()
            || invisible.is_some_and(|c| !self.is_recent(&c.last_transition_time))
        {
            return self.gone();
        }
        self.not_visible();
        waiting("the instance to become visible")
    }

    /// Never `Failed`, which a health check would answer with a deletion.
    fn not_adopted(&mut self, SharedInstance { instance, other, .. }: &SharedInstance) -> Next {
        let message =
            format!("Instance {instance} is that of Machine {other}, and is not adopted.");
        self.editor.mark_false(EXISTS, SHARED_REASON, &message);
        if self.machine.machine_api().status.phase.is_empty() {
            self.editor.phase("Provisioning");
        }
        blocked(SHARED_REASON, message)
    }

    fn refused(&mut self, error: &CreateError) -> Next {
        match error {
            CreateError::Unsupported { field, reason } => {
                let message = format!("machineguard cannot honour {field}: {reason}");
                self.editor.mark_false(EXISTS, UNSUPPORTED, &message);
                blocked(UNSUPPORTED, message)
            }
            CreateError::Invalid(message) => {
                self.not_created();
                self.editor.creation_failed(CREATION_FAILED, message);
                self.editor.fail(Some("InvalidConfiguration"), message);
                blocked("FailedCreate", message)
            }
            CreateError::Passing(unknown) => {
                self.not_created();
                self.editor.creation_failed(CREATION_FAILED, &unknown.to_string());
                retry("FailedCreate", unknown)
            }
            CreateError::TokenTaken => self.token_taken(),
            CreateError::Ended => self.gone(),
        }
    }

    /// A launch that was refused for capacity also uses up its token. A new token is safe only
    /// once an instance of the old one would have become visible.
    fn token_taken(&mut self) -> Next {
        let token = u16::from(self.machine.spent_launch_tokens()) + 1;
        let message = format!(
            "The spec or user data has changed since a launch was tried with client token {token}. \
             If no instance of that launch appears, a new token is used."
        );
        let reason = format!("ClientToken{token}Taken");
        let mut conditions = self.machine.machine_api().status.provider_status.conditions.iter();
        if conditions.any(|it| it.reason == reason && !self.is_recent(&it.last_transition_time)) {
            self.editor.spend_launch_token();
            return Next::Do(Task::Find);
        }
        self.not_created();
        self.editor.creation_failed(&reason, &message);
        waiting("the instance of an earlier launch")
    }

    fn not_visible(&mut self) {
        self.editor.mark_unknown(EXISTS, NOT_VISIBLE, "The instance is not visible yet");
    }

    fn not_created(&mut self) {
        self.editor.mark_false(EXISTS, "InstanceNotCreated", "Instance has not been created");
    }

    fn provisioned(&mut self) {
        let has_node = self.machine.machine_api().status.node_ref.is_some();
        self.editor.phase(if has_node { "Running" } else { "Provisioned" });
    }

    fn gone(&mut self) -> Next {
        self.editor.mark_false(EXISTS, "InstanceMissing", "Instance not found on provider");
        self.editor.fail(None, "can't find created instance");
        self.editor.forget_location();
        blocked("InstanceMissing", "The instance no longer exists.")
    }

    fn deleting(&mut self, result: &TaskResult) -> Next {
        let machine = self.machine;
        if let TaskResult::Shared(SharedInstance { instance, other, is_original: true }) = result {
            let message = format!(
                "Instance {instance} stays until Machine {other}, which records it too, is gone."
            );
            return retry(SHARED_REASON, message);
        }
        if !machine.is_drained()
            && let Some(next) = self.drain(result)
        {
            return next;
        }
        if !machine.machine_api().machine.lifecycle_hooks.pre_terminate.is_empty() {
            return SETTLED;
        }
        match result {
            TaskResult::Found(Err(unknown)) | TaskResult::Deleted(Err(unknown)) => {
                retry("FailedDelete", unknown)
            }
            TaskResult::NodeDeleted(Err(message)) => retry("FailedDelete", message),
            TaskResult::Found(Ok(found)) => {
                if !found.is_empty() {
                    self.editor.mark_true(EXISTS, "");
                }
                if let Some(instance) = own_instance(machine, found) {
                    self.editor.locate(instance);
                }
                Next::Do(Task::Delete)
            }
            TaskResult::Deleted(Ok(Progress::Waiting(what))) if self.is_stalled() => {
                retry("SlowDelete", format!("The deletion has not ended: {what}"))
            }
            TaskResult::Deleted(Ok(Progress::Waiting(what))) => waiting(what),
            TaskResult::Deleted(Ok(Progress::Done(()))) if self.may_be_invisible() => {
                waiting("an instance that may not be visible yet")
            }
            TaskResult::Deleted(Ok(Progress::Done(()))) => {
                match &machine.machine_api().status.node_ref {
                    Some(node) => Next::Do(Task::DeleteNode(node.name.clone())),
                    None => self.finish(),
                }
            }
            TaskResult::NodeDeleted(Ok(())) => self.finish(),
            _ if self.may_be_invisible() => Next::Do(Task::Find),
            // An instance that was never seen may be out of these credentials' sight.
            _ if machine.machine_api().status.node_ref.is_some()
                && recorded_location(machine).is_none() =>
            {
                Next::Do(Task::Find)
            }
            _ => Next::Do(Task::Delete),
        }
    }

    /// `None` once the drain is over.
    fn drain(&mut self, result: &TaskResult) -> Option<Next> {
        let message = match (self.machine.node_to_drain(), result) {
            (None, _) => "Node drain skipped",
            (Some(_), _) if waits_for_hook(self.machine) => return Some(SETTLED),
            // The Node is the other Machine's.
            (Some(_), TaskResult::Shared(_)) => "Node drain skipped",
            (Some(_), TaskResult::Drained(Ok(Progress::Done(())))) => "Drain finished successfully",
            (Some(_), TaskResult::Drained(Ok(Progress::Waiting(what)))) => {
                return Some(waiting(what));
            }
            (Some(_), TaskResult::Drained(Err(cause))) => {
                let message = format!("could not drain machine: {cause}");
                self.editor.mark_false(DRAINED_CONDITION, "DrainError", &message);
                return Some(retry("DrainRequeued", message));
            }
            (Some(node), _) => return Some(Next::Do(Task::Drain(node.to_owned()))),
        };
        self.editor.mark_true(DRAINED_CONDITION, message);
        None
    }

    fn finish(&mut self) -> Next {
        self.editor.finalizer(false);
        SETTLED
    }

    /// Whether a launch may have succeeded so recently that EC2 does not show it. Nova's reads do
    /// not lag.
    fn may_be_invisible(&self) -> bool {
        let machine = self.machine;
        machine.platform() == Some(Platform::Aws)
            && machine.machine_api().status.node_ref.is_none()
            && machine.machine_api().status.error_message.is_empty()
            && condition(machine, EXISTS).is_some_and(|exists| {
                exists.status != "True" && ![UNSUPPORTED, SHARED_REASON].contains(&&*exists.reason)
            })
            // A launch may have been retried right up to the deletion, however old the condition.
            && self.is_recent(&machine.metadata.deletion_timestamp)
    }

    /// The end of a drain or of a hook changes a condition, so their time does not count.
    fn is_stalled(&self) -> bool {
        let machine = self.machine;
        let changes =
            machine.machine_api().status.conditions.iter().map(|it| &it.last_transition_time);
        !changes.chain([&machine.metadata.deletion_timestamp]).any(|time| self.is_recent(time))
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
