//! What holds a Machine that is being deleted.

use machineguard_model::machine_api::Hook;
use machineguard_model::names::{GUARDED_KEY, MACHINE_FINALIZER, SKIP_DRAIN_ANNOTATION};
use machineguard_model::text::{json_escaped, listed, quoted};
use machineguard_model::{Finding, Object};
use machineguard_rules::shell_word;
use serde_json::{Value, json};

use super::{Diagnosis, MISSING_BALANCER, condition_messages};
use crate::diagnosis::{Cause, provider_error};

/// Whether an unpatched machine controller writes into this Machine's nil map of annotations. It does
/// so as it deletes the instance.
pub fn triggers_nil_map_panic(machine: &Object) -> bool {
    machine.is_deleting() && machine.metadata.annotations.is_empty() && !machine.is_paused()
}

impl Diagnosis<'_> {
    pub(super) fn deletion(&mut self) {
        let machine = self.machine;
        let hooks = &machine.machine_api().machine.lifecycle_hooks;
        if let Some(node) = machine.node_to_drain() {
            self.hooks("preDrain", &hooks.pre_drain);
            self.drain(node);
        }
        self.hooks("preTerminate", &hooks.pre_terminate);
        self.load_balancers();
        if triggers_nil_map_panic(machine) {
            let message = format!(
                "A Machine with no annotations can crash an unpatched controller. Add any, such as {GUARDED_KEY}=true."
            );
            let next = format!("{} {GUARDED_KEY}=true", self.kubectl.command("annotate", machine));
            self.add(Cause::new("no-annotations", message).then(next));
        }
        for finalizer in machine.metadata.finalizers.iter().filter(|it| *it != MACHINE_FINALIZER) {
            let finalizer = quoted(finalizer);
            let message = format!("Finalizer {finalizer} waits for the controller that added it.");
            self.add(
                Cause::new("finalizer", message).then(self.kubectl.command("describe", machine)),
            );
        }
    }

    fn hooks(&mut self, kind: &str, hooks: &[Hook]) {
        for hook in hooks {
            let (name, owner) = (quoted(&hook.name), quoted(&hook.owner));
            let message =
                format!("The {kind} hook {name} waits for {owner} to remove it, with no time-out.");
            self.add(
                Cause::new("hook", message).then(self.kubectl.command("describe", self.machine)),
            );
        }
    }

    fn drain(&mut self, node: &str) {
        let (machine, before) = (self.machine, self.causes.len());
        let on_node = format!("spec.nodeName={node}");
        let list_pods = self.kubectl.line(&["get", "pods", "-A", "--field-selector", &on_node]);
        if let Some(blockers) = self.observed.drain.as_ref().map(|it| &it.found) {
            for (budget, pods) in &blockers.budgets {
                let (pods, (namespace, name)) =
                    (listed(pods), budget.split_once('/').unwrap_or_default());
                let message = format!(
                    "PodDisruptionBudget {budget} allows no eviction of {pods}. Add a replica elsewhere, relax the budget, or skip the drain with the annotation {SKIP_DRAIN_ANNOTATION}."
                );
                let cause = Cause::new("disruption-budget", message)
                    .shared_as(budget, format!("PodDisruptionBudget {budget} allows no eviction."));
                self.add(
                    cause.then(self.kubectl.line(&["describe", "pdb", name, "-n", namespace])),
                );
            }
            if !blockers.terminating.is_empty() {
                let message =
                    format!("The drain waits for {} to end.", listed(&blockers.terminating));
                let cause = Cause::new("pods-terminating", message)
                    .shared_as("", "Drains wait for evicted pods to end.");
                self.add(cause.then(&list_pods));
            }
        }
        if self.causes.len() == before {
            for error in
                condition_messages(&machine.machine_api().status.conditions, "Drained", "False")
            {
                let gist = provider_error::gist(error, machine);
                let cause = Cause::new("drain-error", format!("The drain fails: {error}"))
                    .shared_as(&gist, format!("The drain fails: {gist}"));
                self.add(cause.then(&list_pods));
            }
        }
    }

    /// The AWS provider takes a live instance out of its network load balancers before it terminates
    /// it, and fails if one is gone. It leaves classic ones alone.
    fn load_balancers(&mut self) {
        let machine = self.machine;
        if self.known_instance().is_some_and(|it| it.status.is_destroyed())
            || !machine.has_instance()
        {
            return;
        }
        let entries = machine.provider_value().get("loadBalancers").and_then(Value::as_array);
        let gone = entries.into_iter().flatten().enumerate().filter_map(|(index, entry)| {
            entry.get("type").filter(|kind| *kind == "network")?;
            let field = machine.kind.provider_field(&format!("loadBalancers[{index}].name"));
            let is_its = |it: &&Finding| it.rule == MISSING_BALANCER && it.field == field;
            let path = format!("/spec/providerSpec/value/loadBalancers/{index}");
            Some((path, self.faults().find(is_its)?))
        });
        let gone: Vec<_> = gone.collect();
        // From the last, so that no removal moves the next one.
        let steps = gone.iter().rev().flat_map(|(path, fault)| {
            let test = json!({"op": "test", "path": format!("{path}/name"), "value": fault.value});
            [test, json!({"op": "remove", "path": path})]
        });
        let (command, patch) =
            (self.kubectl.command("patch", machine), steps.collect::<Value>().to_string());
        let next = format!("{command} --type json -p {}", shell_word(&json_escaped(&patch)));
        for (_, fault) in gone {
            let name = quoted(&fault.value);
            let message = format!(
                "Network load balancer {name} no longer exists. The machine controller cannot take the instance out of it, and so never terminates the instance. Remove the entry from the Machine's loadBalancers."
            );
            let cause = Cause::of_finding(machine, fault).restated("load-balancer-gone", message);
            self.add(cause.then(&next));
        }
    }
}
