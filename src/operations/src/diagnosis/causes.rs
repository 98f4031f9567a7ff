//! From a Machine and the evidence to causes, in the order in which the controller meets them. Pure.

use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::{Condition, Hook};
use machineguard_model::names::SKIP_DRAIN_ANNOTATION;
use machineguard_model::text::{listed, quoted};
use machineguard_model::{Finding, Object, names};

use super::Cause;
use super::drain::Blockers;
use super::records::{SHARED_REASON, SharedInstance};
use super::stage::Stage;

#[derive(Default)]
pub(super) struct Evidence {
    /// Whether the recorded instance exists; `None` if there is no record.
    pub instance: Option<Result<bool, Unknown>>,
    /// `None` if no other Machine of the namespace records that instance.
    pub shared: Option<Result<SharedInstance, String>>,
    /// Why Nova holds the recorded server in its error state.
    pub server_fault: Option<String>,
    /// That one more such Machine would pass a quota.
    pub quota: Option<Finding>,
    /// What is certain to fail in the Machine's spec.
    pub faults: Vec<Finding>,
    /// `None` unless a drain is due.
    pub drain: Option<Result<Blockers, String>>,
}

/// Whether an unpatched machine controller writes into this Machine's nil map of annotations. It does
/// so as it deletes the instance.
pub fn triggers_nil_map_panic(machine: &Object) -> bool {
    machine.is_deleting() && machine.metadata.annotations.is_empty() && !machine.is_paused()
}

#[derive(Default)]
struct Causes(Vec<Cause>);

pub(super) fn of(machine: &Object, evidence: &Evidence) -> Vec<Cause> {
    let mut causes = Causes::default();
    if machine.is_paused() {
        causes.add(
            "paused",
            "Cluster API has this Machine, so the machine controller leaves it alone.",
        );
        return causes.0;
    }
    let stage = Stage::of(machine);
    causes.shared(machine, evidence);
    if stage.is_some() {
        causes.controller(machine);
    }
    if stage == Some(Stage::Deleting) {
        causes.deletion(machine, evidence);
    } else {
        causes.launch(machine, evidence);
    }
    if causes.0.is_empty() {
        causes.by_elimination(machine, evidence);
    }
    if let Some(Err(unknown)) = &evidence.instance {
        causes.add("not-checked", format!("The instance could not be looked up: {unknown}."));
    }
    if let Some(Err(reason)) = &evidence.shared {
        causes.add("not-checked", format!("The other Machines could not be read: {reason}."));
    }
    causes.0
}

/// The messages of the conditions of type `kind` that have `status`.
fn condition_messages<'a>(
    conditions: &'a [Condition],
    kind: &'a str,
    status: &'a str,
) -> impl Iterator<Item = &'a str> {
    let matching = conditions.iter().filter(move |c| c.kind == kind && c.status == status);
    matching.map(|condition| condition.message.as_str()).filter(|message| !message.is_empty())
}

impl Causes {
    fn add(&mut self, id: &'static str, message: impl AsRef<str>) {
        self.0.push(Cause::new(id, message));
    }

    fn shared(&mut self, machine: &Object, evidence: &Evidence) {
        let Some(Ok(SharedInstance { instance, other, is_original })) = &evidence.shared else {
            // The actuator also sees other namespaces, and an instance that was found by name.
            for condition in
                machine.view.status.conditions.iter().filter(|it| it.reason == SHARED_REASON)
            {
                self.add("instance-shared", &condition.message);
            }
            return;
        };
        let instance = quoted(instance);
        if !is_original {
            self.add("instance-shared", format!("Instance {instance} is that of Machine {other}, and this Machine only has a copy of its id. Under the stock controller, deleting this Machine can destroy that instance or drain its Node."));
        } else if machine.is_deleting() {
            self.add("instance-shared", format!("Machine {other} records instance {instance} too. The actuator deletes the instance only once that Machine is gone."));
        }
    }

    /// What stops the controller before it creates or deletes anything.
    fn controller(&mut self, machine: &Object) {
        if machine.cluster_label().is_none_or(str::is_empty) {
            let label = names::CLUSTER_LABEL;
            self.add(
                "no-cluster-label",
                format!("The controller refuses a Machine without the label {label}."),
            );
        }
        for message in
            condition_messages(&machine.view.status.conditions, "InstanceExists", "Unknown")
        {
            self.add(
                "cloud-error",
                format!("The controller cannot look for the instance: {message}"),
            );
        }
    }

    fn launch(&mut self, machine: &Object, evidence: &Evidence) {
        let status = &machine.view.status;
        if !status.error_message.is_empty() {
            self.add("cloud-error", format!("The controller gave up: {}", status.error_message));
        }
        for message in
            condition_messages(&status.provider_status.conditions, "MachineCreation", "False")
        {
            if !status.error_message.contains(message) {
                self.add("cloud-error", format!("The launch failed: {message}"));
            }
        }
        for condition in status.conditions.iter().filter(|c| c.reason == names::UNSUPPORTED_REASON)
        {
            self.add("unsupported", &condition.message);
        }
        if let Some(quota) = &evidence.quota {
            self.0.push(Cause::of_finding(machine, quota));
        }
        if let Some(fault) = &evidence.server_fault {
            self.add("instance-broken", format!("The server is in an error state: {fault}"));
        }
        for fault in &evidence.faults {
            self.0.push(Cause::of_finding(machine, fault));
        }
        if let (Some(id), Some(Ok(false))) = (machine.instance_id(), &evidence.instance) {
            let id = quoted(id);
            self.add("instance-gone", format!("Instance {id} is terminated or gone, and is never launched again. Replace the Machine."));
        }
        if let (Some(id), Some(Ok(true))) = (machine.instance_id(), &evidence.instance)
            && status.phase == "Failed"
        {
            let id = quoted(id);
            self.add("instance-exists", format!("Instance {id} exists all the same, and deleting the Machine destroys it. If the failure was a mistake, remove phase and errorMessage from the Machine's status."));
        }
    }

    fn deletion(&mut self, machine: &Object, evidence: &Evidence) {
        let hooks = &machine.view.machine.lifecycle_hooks;
        if machine.node_to_drain().is_some() {
            self.hooks("preDrain", &hooks.pre_drain);
            self.drain(machine, evidence);
        }
        self.hooks("preTerminate", &hooks.pre_terminate);
        if triggers_nil_map_panic(machine) {
            let key = names::GUARDED_KEY;
            self.add("no-annotations", format!("A Machine with no annotations can crash an unpatched controller. Add any, such as {key}=true."));
        }
        for finalizer in
            machine.metadata.finalizers.iter().filter(|f| *f != names::MACHINE_FINALIZER)
        {
            let finalizer = quoted(finalizer);
            self.add(
                "finalizer",
                format!("Finalizer {finalizer} waits for the controller that added it."),
            );
        }
    }

    fn hooks(&mut self, kind: &str, hooks: &[Hook]) {
        for hook in hooks {
            let (name, owner) = (quoted(&hook.name), quoted(&hook.owner));
            self.add(
                "hook",
                format!("The {kind} hook {name} waits for {owner} to remove it, with no time-out."),
            );
        }
    }

    fn drain(&mut self, machine: &Object, evidence: &Evidence) {
        let before = self.0.len();
        match &evidence.drain {
            Some(Ok(blockers)) => {
                for (budget, pods) in &blockers.budgets {
                    let pods = listed(pods);
                    self.add("disruption-budget", format!("PodDisruptionBudget {budget} allows no eviction of {pods}. Add a replica elsewhere, relax the budget, or skip the drain with the annotation {SKIP_DRAIN_ANNOTATION}."));
                }
                if !blockers.terminating.is_empty() {
                    let pods = listed(&blockers.terminating);
                    self.add("pods-terminating", format!("The drain waits for {pods} to end."));
                }
            }
            Some(Err(reason)) => {
                self.add(
                    "not-checked",
                    format!("Pods and their budgets could not be read: {reason}."),
                );
            }
            None => {}
        }
        if self.0.len() == before || matches!(evidence.drain, Some(Err(_))) {
            for message in condition_messages(&machine.view.status.conditions, "Drained", "False") {
                self.add("drain-error", format!("The drain fails: {message}"));
            }
        }
    }

    /// With nothing else in the way, whose turn it is.
    fn by_elimination(&mut self, machine: &Object, evidence: &Evidence) {
        let id = quoted(machine.instance_id().unwrap_or_default());
        let (cause, message) = match (Stage::of(machine), &evidence.instance) {
            (None, _) => return,
            (Some(Stage::Failed), _) => ("failed", "Failed is final. Replace the Machine.".to_owned()),
            (Some(Stage::Provisioning), Some(Ok(true))) => ("no-node", format!("Instance {id} exists, but no Node has joined. Look for pending certificate requests, and read the instance's console.")),
            (Some(Stage::Deleting), Some(Ok(true))) => ("controller", format!("The machine controller has yet to delete instance {id}. Check that it runs, and read its log and the Machine's Events.")),
            (Some(Stage::Deleting), Some(Ok(false))) => ("instance-gone", format!("Instance {id} is terminated or gone, but the machine controller has not removed its finalizer. Check that it runs, and read its log and the Machine's Events.")),
            (Some(_), _) => ("controller", "Nothing else is in the way, so it is the machine controller's turn. Check that it runs, and read its log.".to_owned()),
        };
        self.add(cause, message);
    }
}

#[cfg(test)]
mod tests {
    use machineguard_model::facts;
    use machineguard_model::{ClusterInfo, Kind};
    use serde_json::{Value, json};

    use super::*;

    fn ids(
        deleting: bool,
        spec: Value,
        status: Value,
        instance: Option<Result<bool, Unknown>>,
    ) -> Vec<&'static str> {
        let metadata = json!({
            "labels": {names::CLUSTER_LABEL: "demo"},
            "annotations": {names::GUARDED_KEY: "true"},
            "finalizers": [names::MACHINE_FINALIZER],
            "deletionTimestamp": deleting.then_some("2024-01-01T00:00:00Z"),
        });
        let raw = json!({"metadata": metadata, "spec": spec, "status": status});
        let machine = Object::new(Kind::Machine, raw, "demo", &ClusterInfo::default());
        of(&machine, &Evidence { instance, ..Evidence::default() })
            .iter()
            .map(|cause| cause.id)
            .collect()
    }

    #[test]
    fn only_a_clear_absence_is_a_lost_instance() {
        let with =
            |instance| ids(false, json!({"providerID": "aws:///a/i-1"}), json!({}), Some(instance));
        assert_eq!(with(Ok(false)), ["instance-gone"]);
        assert_eq!(with(Ok(true)), ["no-node"]);
        assert_eq!(
            with(Err(Unknown::new(facts::Cause::Throttled, "slow down"))),
            ["controller", "not-checked"]
        );
    }

    #[test]
    fn a_pre_drain_hook_holds_only_a_machine_with_a_node() {
        let spec = json!({"lifecycleHooks": {"preDrain": [{"name": "backup", "owner": "dba"}]}});
        assert_eq!(ids(true, spec.clone(), json!({"nodeRef": {"name": "a"}}), None), ["hook"]);
        assert_eq!(ids(true, spec, json!({}), None), ["controller"]);
    }

    #[test]
    fn a_failed_machine_is_told_that_its_instance_exists() {
        let status = json!({"phase": "Failed", "errorMessage": "can't find created instance"});
        assert_eq!(
            ids(false, json!({"providerID": "aws:///a/i-1"}), status, Some(Ok(true))),
            ["cloud-error", "instance-exists"]
        );
    }

    #[test]
    fn nothing_holds_a_running_machine() {
        assert!(ids(false, json!({}), json!({"phase": "Running"}), Some(Ok(true))).is_empty());
    }
}
