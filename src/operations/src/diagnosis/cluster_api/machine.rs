//! The causes of a Machine, in the order in which the controllers meet them. Pure.

use machineguard_model::Kind;
use machineguard_model::text::quoted;

use super::{Diagnosis, conditions};
use crate::diagnosis::cause::CLOUD_ERROR;
use crate::diagnosis::{Cause, Evidence, Stage};
use crate::instances::State;

const BOOTSTRAP: [&str; 2] = ["BootstrapConfigReady", "BootstrapReady"];
const NODE: [&str; 2] = ["NodeReady", "NodeHealthy"];

impl Diagnosis<'_> {
    pub(super) fn of_machine(mut self) -> Vec<Cause> {
        if self.pause() {
            return self.causes;
        }
        let (machine, stage) = (self.object, Stage::of(self.object));
        let holder = self.related.holder_of_instance(machine);
        self.access();
        if stage == Some(Stage::Deleting) {
            self.deletion();
        } else if holder.instance_id().is_none() && stage.is_some() {
            self.launch();
        } else if let Some(Ok(instance)) = &self.observed.instance {
            self.causes.extend(Cause::of_instance(holder, instance, None, self.kubectl));
        }
        self.reported();
        if stage.is_none() {
            self.node();
        }
        if let Some(stage) = stage.filter(|_| self.causes.is_empty()) {
            self.by_elimination(stage);
        }
        let instance = self.observed.instance.as_ref().and_then(|it| it.as_ref().err());
        let instance = instance.filter(|unknown| !self.explains(unknown));
        let unexamined = instance.map(|unknown| Cause::not_checked("The instance", unknown));
        self.causes.extend(unexamined.or_else(|| self.unexamined_spec()));
        self.causes
    }

    fn launch(&mut self) {
        let machine = self.object;
        self.cluster();
        if machine.kind != Kind::CapiMachine {
            if self.causes.iter().all(|cause| cause.id != "broken-link") {
                let message = "No Machine names it, and its provider waits for one that does.";
                self.add("no-machine", message, machine, Vec::new());
            }
        } else if machine.text_at("/spec/bootstrap/dataSecretName").is_empty() {
            let message = "The Machine has no bootstrap data yet. A worker gets it only once the control plane is initialized.";
            self.add("no-bootstrap-data", message, machine, conditions::unmet(machine, &BOOTSTRAP));
        }
        self.spec();
    }

    /// A Machine only repeats what its provider says.
    fn reported(&mut self) {
        let machine = self.object;
        let provider =
            self.related.infrastructure.or(Some(machine).filter(|it| it.kind != Kind::CapiMachine));
        let mut errors = provider.map(conditions::provider_errors).unwrap_or_default();
        if errors.is_empty() {
            errors.extend(conditions::failure(machine));
        }
        let errors = self.cite_where_explained(errors);
        self.add_error(CLOUD_ERROR, "The provider reports", provider.unwrap_or(machine), errors);
    }

    /// As Cluster API last saw it.
    fn node(&mut self) {
        let machine = self.object;
        let source = format!("Node {}", machine.text_at("/status/nodeRef/name"));
        let Some(state) = conditions::unmet(machine, &NODE).into_iter().next() else { return };
        let evidence = Evidence::new(&source, &state.text);
        match self.causes.iter_mut().find(|cause| cause.id.starts_with("instance-")) {
            Some(cause) => cause.cite(evidence),
            None => {
                let message = "Cluster API does not see the Machine's Node as healthy.";
                self.add("node-not-ready", message, machine, vec![evidence]);
            }
        }
    }

    /// With nothing known to be in the way, whose turn it is.
    fn by_elimination(&mut self, stage: Stage) {
        let machine = self.object;
        let provider = self.related.infrastructure.unwrap_or(machine);
        let waits = conditions::unmet(provider, &["InstanceReady", "InfrastructureReady"]);
        let state = self.observed.instance.as_ref().and_then(|it| Some(it.as_ref().ok()?.state));
        match (stage, self.related.holder_of_instance(machine).instance_id()) {
            (Stage::Failed, _) => {
                self.add("failed", "Failed is final. Replace the Machine.", machine, waits)
            }
            (Stage::Provisioning, Some(id)) => {
                let state = match state {
                    Some(State::Running) => "runs",
                    Some(State::Starting) => "is starting",
                    _ => "was launched",
                };
                let message = format!(
                    "Instance {} {state}, but no Node has joined. Read the instance's console log, and check that it reaches the control plane and that the cloud controller manager runs.",
                    quoted(id)
                );
                let key = format!(
                    "{} {}",
                    machine.metadata.namespace,
                    machine.text_at("/spec/clusterName")
                );
                let cause = Cause::new("no-node", message)
                    .shared_as(&key, "Instances were launched, but their Nodes have not joined.")
                    .then(self.kubectl.command("describe", machine));
                self.causes.push(Cause { evidence: conditions::unmet(machine, &NODE), ..cause });
            }
            _ => {
                let message = "Nothing else is known to be in the way, so it is the turn of Cluster API or its provider. Check that their controllers run, and read their logs.";
                self.add("controller", message, provider, waits);
            }
        }
    }
}
