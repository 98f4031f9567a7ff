//! The state machine: from a Machine and what was last heard, what to write and what to do next.
//!
//! Pure. All that must outlast a crash is in the Machine.

use std::time::Duration;

use jiff::Timestamp;
use machineguard_cloud::{CreateError, Instance, Progress, Stage};
use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::Condition;
use machineguard_model::names::{DRAINED_CONDITION, UNSUPPORTED_REASON as UNSUPPORTED};
use machineguard_model::{ClusterInfo, Object, Platform, names};
use machineguard_operations::diagnosis::{SHARED_REASON, Shared, recorded_location};
use serde_json::Value;

use super::draft::Draft;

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
pub enum Heard {
    Nothing,
    Found(Result<Vec<Instance>, Unknown>),
    Created(Result<Progress<Instance>, CreateError>),
    Maintained(Result<(), Unknown>),
    Drained(Result<Progress<()>, String>),
    Deleted(Result<Progress<()>, Unknown>),
    NodeDeleted(Result<(), String>),
    /// The task was not done, because another Machine records the instance.
    Shared(Shared),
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
    Blocked(Trouble),
    /// What is under way.
    Waiting(String),
    /// May pass, so it is retried.
    Setback(Trouble),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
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
    heard: &Heard,
    cluster: &ClusterInfo,
    grace: Duration,
    now: Timestamp,
) -> Decision {
    let mut step = Step { machine, draft: Draft::new(machine, cluster, now), grace, now };
    let next = step.take(heard);
    Decision { machine: step.draft.finish(), next }
}

/// Whether the Machine, by its own account, is waiting for a controller of `platform`.
pub fn is_waiting(machine: &Object, platform: Platform) -> bool {
    if machine.view.dispatch.platform() != Some(platform) || machine.belongs_to_cluster_api() {
        return false;
    }
    if machine.is_deleting() {
        return has_finalizer(machine) && !is_held(machine);
    }
    has_cluster(machine)
        && match machine.view.status.phase.as_str() {
            "Running" | "Failed" => false,
            "Provisioned" => machine.view.status.node_ref.is_some(),
            _ => true,
        }
}

struct Step<'a> {
    machine: &'a Object,
    draft: Draft<'a>,
    grace: Duration,
    now: Timestamp,
}

impl Step<'_> {
    fn take(&mut self, heard: &Heard) -> Next {
        let machine = self.machine;
        if machine.view.dispatch.platform().is_none() || machine.belongs_to_cluster_api() {
            return SETTLED;
        }
        if let Heard::Created(Ok(Progress::Done(instance))) = heard
            && machine.bound_instance_id().is_none()
        {
            // Whatever became of the Machine meanwhile, the id must not be lost.
            self.draft.record(instance);
            self.not_visible();
        }
        if machine.is_deleting() {
            self.draft.standing_conditions();
            self.draft.phase("Deleting");
            return if has_finalizer(machine) { self.leave(heard) } else { SETTLED };
        }
        if !has_cluster(machine) {
            let message = format!("The Machine lacks the label {}.", names::CLUSTER_LABEL);
            return blocked("FailedValidate", message);
        }
        if !has_finalizer(machine) {
            self.draft.finalizer(true);
        }
        if machine.view.status.phase == "Failed" {
            return SETTLED;
        }
        self.draft.standing_conditions();
        self.live(heard)
    }

    fn live(&mut self, heard: &Heard) -> Next {
        match heard {
            Heard::Found(Ok(found)) => match own(self.machine, found) {
                Some(instance) => self.present(instance),
                None => self.absent(),
            },
            Heard::Found(Err(unknown)) => {
                let message = format!("Failed to check if machine exists: {unknown}");
                self.draft.mark_unknown(EXISTS, CANNOT_TELL, &message);
                setback("FailedUpdate", message)
            }
            Heard::Created(Ok(Progress::Done(instance))) if instance.stage == Stage::Ended => {
                self.gone()
            }
            Heard::Created(Ok(Progress::Waiting(what))) => {
                self.not_created();
                waiting(what)
            }
            Heard::Created(Err(error)) => self.refused(error),
            Heard::Maintained(Ok(())) => {
                self.provisioned();
                SETTLED
            }
            Heard::Maintained(Err(unknown)) => setback("FailedUpdate", unknown),
            Heard::Shared(shared) => self.not_adopted(shared),
            _ => Next::Do(Task::Find),
        }
    }

    fn present(&mut self, instance: &Instance) -> Next {
        if instance.stage == Stage::Ended {
            return self.gone();
        }
        self.draft.record(instance);
        self.draft.mark_true(EXISTS, "");
        if self.machine.view.status.phase.is_empty() {
            self.draft.phase("Provisioning");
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
            self.draft.phase("Provisioning");
            return Next::Do(Task::Create);
        }
        let invisible = exists.filter(|exists| exists.reason == NOT_VISIBLE);
        // An instance that became a Node is not new.
        if self.machine.view.status.node_ref.is_some()
            || invisible.is_some_and(|c| !self.is_recent(&c.last_transition_time))
        {
            return self.gone();
        }
        self.not_visible();
        waiting("the instance to become visible")
    }

    /// Never `Failed`, which a health check would answer with a deletion.
    fn not_adopted(&mut self, Shared { instance, other, .. }: &Shared) -> Next {
        let message =
            format!("Instance {instance} is that of Machine {other}, and is not adopted.");
        self.draft.mark_false(EXISTS, SHARED_REASON, &message);
        if self.machine.view.status.phase.is_empty() {
            self.draft.phase("Provisioning");
        }
        blocked(SHARED_REASON, message)
    }

    fn refused(&mut self, error: &CreateError) -> Next {
        match error {
            CreateError::Unsupported { field, reason } => {
                let message = format!("machineguard cannot honour {field}: {reason}");
                self.draft.mark_false(EXISTS, UNSUPPORTED, &message);
                blocked(UNSUPPORTED, message)
            }
            CreateError::Invalid(message) => {
                self.not_created();
                self.draft.creation_failed(CREATION_FAILED, message);
                self.draft.fail(Some("InvalidConfiguration"), message);
                blocked("FailedCreate", message)
            }
            CreateError::Passing(unknown) => {
                self.not_created();
                self.draft.creation_failed(CREATION_FAILED, &unknown.to_string());
                setback("FailedCreate", unknown)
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
        let mut said = self.machine.view.status.provider_status.conditions.iter();
        if said.any(|said| said.reason == reason && !self.is_recent(&said.last_transition_time)) {
            self.draft.spend_launch_token();
            return Next::Do(Task::Find);
        }
        self.not_created();
        self.draft.creation_failed(&reason, &message);
        waiting("the instance of an earlier launch")
    }

    fn not_visible(&mut self) {
        self.draft.mark_unknown(EXISTS, NOT_VISIBLE, "The instance is not visible yet");
    }

    fn not_created(&mut self) {
        self.draft.mark_false(EXISTS, "InstanceNotCreated", "Instance has not been created");
    }

    fn provisioned(&mut self) {
        let has_node = self.machine.view.status.node_ref.is_some();
        self.draft.phase(if has_node { "Running" } else { "Provisioned" });
    }

    fn gone(&mut self) -> Next {
        self.draft.mark_false(EXISTS, "InstanceMissing", "Instance not found on provider");
        self.draft.fail(None, "can't find created instance");
        self.draft.forget_location();
        blocked("InstanceMissing", "The instance no longer exists.")
    }

    fn leave(&mut self, heard: &Heard) -> Next {
        let machine = self.machine;
        if let Heard::Shared(Shared { instance, other, is_original: true }) = heard {
            let message = format!(
                "Instance {instance} stays until Machine {other}, which records it too, is gone."
            );
            return setback(SHARED_REASON, message);
        }
        if !machine.is_drained()
            && let Some(next) = self.drain(heard)
        {
            return next;
        }
        if !machine.view.machine.lifecycle_hooks.pre_terminate.is_empty() {
            return SETTLED;
        }
        match heard {
            Heard::Found(Err(unknown)) | Heard::Deleted(Err(unknown)) => {
                setback("FailedDelete", unknown)
            }
            Heard::NodeDeleted(Err(message)) => setback("FailedDelete", message),
            Heard::Found(Ok(found)) => {
                if !found.is_empty() {
                    self.draft.mark_true(EXISTS, "");
                }
                if let Some(instance) = own(machine, found) {
                    self.draft.locate(instance);
                }
                Next::Do(Task::Delete)
            }
            Heard::Deleted(Ok(Progress::Waiting(what))) if self.has_stood_still() => {
                setback("SlowDelete", format!("The deletion has not ended: {what}"))
            }
            Heard::Deleted(Ok(Progress::Waiting(what))) => waiting(what),
            Heard::Deleted(Ok(Progress::Done(()))) if self.may_be_hidden() => {
                waiting("an instance that may not be visible yet")
            }
            Heard::Deleted(Ok(Progress::Done(()))) => match &machine.view.status.node_ref {
                Some(node) => Next::Do(Task::DeleteNode(node.name.clone())),
                None => self.finish(),
            },
            Heard::NodeDeleted(Ok(())) => self.finish(),
            _ if self.may_be_hidden() => Next::Do(Task::Find),
            // An instance that was never seen may be out of these credentials' sight.
            _ if machine.view.status.node_ref.is_some() && recorded_location(machine).is_none() => {
                Next::Do(Task::Find)
            }
            _ => Next::Do(Task::Delete),
        }
    }

    /// `None` once the drain is over.
    fn drain(&mut self, heard: &Heard) -> Option<Next> {
        let message = match (self.machine.node_to_drain(), heard) {
            (None, _) => "Node drain skipped",
            (Some(_), _) if is_held(self.machine) => return Some(SETTLED),
            // The Node is the other Machine's.
            (Some(_), Heard::Shared(_)) => "Node drain skipped",
            (Some(_), Heard::Drained(Ok(Progress::Done(())))) => "Drain finished successfully",
            (Some(_), Heard::Drained(Ok(Progress::Waiting(what)))) => return Some(waiting(what)),
            (Some(_), Heard::Drained(Err(cause))) => {
                let message = format!("could not drain machine: {cause}");
                self.draft.mark_false(DRAINED_CONDITION, "DrainError", &message);
                return Some(setback("DrainRequeued", message));
            }
            (Some(node), _) => return Some(Next::Do(Task::Drain(node.to_owned()))),
        };
        self.draft.mark_true(DRAINED_CONDITION, message);
        None
    }

    fn finish(&mut self) -> Next {
        self.draft.finalizer(false);
        SETTLED
    }

    /// Whether a launch may have succeeded so recently that EC2 does not show it. Nova's reads do
    /// not lag.
    fn may_be_hidden(&self) -> bool {
        let machine = self.machine;
        machine.view.dispatch.platform() == Some(Platform::Aws)
            && machine.view.status.node_ref.is_none()
            && machine.view.status.error_message.is_empty()
            && condition(machine, EXISTS).is_some_and(|exists| {
                exists.status != "True" && ![UNSUPPORTED, SHARED_REASON].contains(&&*exists.reason)
            })
            // A launch may have been retried right up to the deletion, however old the condition.
            && self.is_recent(&machine.metadata.deletion_timestamp)
    }

    /// The end of a drain or of a hook changes a condition, so their time does not count.
    fn has_stood_still(&self) -> bool {
        let machine = self.machine;
        let changes = machine.view.status.conditions.iter().map(|it| &it.last_transition_time);
        !changes.chain([&machine.metadata.deletion_timestamp]).any(|time| self.is_recent(time))
    }

    fn is_recent(&self, time: &str) -> bool {
        let since = time.parse();
        since.is_ok_and(|at| self.now.duration_since(at).as_secs_f64() < self.grace.as_secs_f64())
    }
}

/// The recorded instance and no other. Without a record, one that has ended may be a namesake's.
pub fn own<'a>(machine: &Object, found: &'a [Instance]) -> Option<&'a Instance> {
    found.iter().find(|instance| match machine.bound_instance_id() {
        Some(id) => instance.id == id,
        None => instance.stage != Stage::Ended,
    })
}

/// Whether a lifecycle hook stands before the next stage of deletion.
fn is_held(machine: &Object) -> bool {
    let hooks = &machine.view.machine.lifecycle_hooks;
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
    machine.view.status.conditions.iter().find(|condition| condition.kind == kind)
}

const SETTLED: Next = Next::Stop(Outcome::Settled);

fn waiting(what: &str) -> Next {
    Next::Stop(Outcome::Waiting(what.to_owned()))
}

fn blocked(reason: &'static str, message: impl ToString) -> Next {
    Next::Stop(Outcome::Blocked(Trouble { reason, message: message.to_string() }))
}

fn setback(reason: &'static str, message: impl ToString) -> Next {
    Next::Stop(Outcome::Setback(Trouble { reason, message: message.to_string() }))
}
