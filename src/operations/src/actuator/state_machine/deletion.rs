//! The steps of a Machine that is being deleted: its Node's drain, its instance, then its Node.

use machineguard_cloud::Progress;
use machineguard_model::Platform;
use machineguard_model::names::{DRAINED_CONDITION, UNSUPPORTED_REASON as UNSUPPORTED};

use super::{
    EXISTS, Next, SETTLED, Step, Task, TaskResult, condition, own_instance, retry, waiting,
    waits_for_hook,
};
use crate::diagnosis::{SHARED_REASON, SharedInstance, recorded_location};

impl Step<'_> {
    pub(super) fn deleting(&mut self, result: &TaskResult) -> Next {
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
}
