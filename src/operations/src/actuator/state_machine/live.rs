//! The steps of a Machine that is not being deleted.

use machineguard_cloud::{CreateError, Instance, Progress, Stage};
use machineguard_model::names::UNSUPPORTED_REASON as UNSUPPORTED;

use super::{
    EXISTS, Next, SETTLED, Step, Task, TaskResult, blocked, condition, own_instance, retry, waiting,
};
use crate::diagnosis::{SHARED_REASON, SharedInstance};

const CREATION_FAILED: &str = "MachineCreationFailed";
const CANNOT_TELL: &str = "ErrorCheckingProvider";
const NOT_VISIBLE: &str = "InstanceNotVisible";

impl Step<'_> {
    pub(super) fn live(&mut self, result: &TaskResult) -> Next {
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

    pub(super) fn not_visible(&mut self) {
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
}
