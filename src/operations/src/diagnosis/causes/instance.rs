//! The causes that lie in a Machine's instance.

use machineguard_model::text::quoted;

use super::Diagnosis;
use crate::diagnosis::provider_error::is_about;
use crate::diagnosis::records::{SHARED_REASON, SharedInstance};
use crate::diagnosis::{Cause, Stage};
use crate::instances::{Instance, Source, State};

impl Diagnosis<'_> {
    pub(super) fn shared_instance(&mut self) {
        let machine = self.machine;
        let Some(Ok(SharedInstance { instance, other, is_original })) = &self.observed.shared
        else {
            // The actuator also sees other namespaces, and an instance that was found by name.
            let conditions = machine.machine_api().status.conditions.iter();
            for condition in conditions.filter(|it| it.reason == SHARED_REASON) {
                self.add(Cause::new("instance-shared", &condition.message));
            }
            return;
        };
        let instance = quoted(instance);
        let message = if !is_original {
            format!(
                "Instance {instance} is that of Machine {other}, and this Machine only has a copy of its id. Under the stock controller, deleting this Machine can destroy that instance or drain its Node."
            )
        } else if machine.is_deleting() {
            format!(
                "Machine {other} records instance {instance} too. The actuator deletes the instance only once that Machine is gone."
            )
        } else {
            return;
        };
        let summary = format!("Several Machines record instance {instance}.");
        let next = self.kubectl.command("describe", machine);
        self.add(Cause::new("instance-shared", message).shared_as(&instance, summary).then(next));
    }

    pub(super) fn instance(&mut self) {
        let Some(instance) = self.known_instance() else { return };
        self.causes.extend(self.instance_down(instance));
        let exists = instance.state != State::Gone && instance.source != Source::Machine;
        if exists && self.stage == Some(Stage::Failed) {
            let id = quoted(self.machine.instance_id().unwrap_or_default());
            let message = format!(
                "Instance {id} exists all the same, and deleting the Machine destroys it. If the failure was a mistake, remove phase and errorMessage from the Machine's status."
            );
            let cause = Cause::new("instance-exists", message)
                .shared_as("", "Machines have failed, yet their instances exist.");
            self.add(cause.then(self.kubectl.command("describe", self.machine)));
        }
    }

    fn instance_down(&self, instance: &Instance) -> Option<Cause> {
        let (machine, reason) = (self.machine, &instance.status.reason);
        let unready = self.unready_node();
        let node = unready.map(|(name, _)| name);
        let mut cause = Cause::of_instance(machine, instance, node, self.kubectl)?;
        cause.evidence.extend(unready.map(|(_, why)| why.clone()));
        // As when EC2 terminates an instance whose volume's key is disabled.
        if let Some(fault) = self.faults().find(|fault| is_about(reason, fault)) {
            cause.root = Cause::of_finding(machine, fault).root;
        }
        Some(cause)
    }
}
