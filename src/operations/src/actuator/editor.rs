//! Edits to a copy of a Machine, in the stock controllers' vocabulary. Pure.

use jiff::Timestamp;
use machineguard_cloud::Instance;
use machineguard_cluster::events::one_short_line;
use machineguard_model::machine_api::Hook;
use machineguard_model::names::{REGION_LABEL, SIZE_LABEL, STATE_ANNOTATION, ZONE_LABEL};
use machineguard_model::{Behaviour, ClusterInfo, Object, Platform, names};
use serde_json::{Map, Value, json};

use crate::diagnosis::LOCATION_ANNOTATION;

const INTERRUPTIBLE_LABEL: &str = "machine.openshift.io/interruptible-instance";
/// The labels that a controller copies from an instance.
pub const INSTANCE_LABELS: [&str; 4] = [REGION_LABEL, ZONE_LABEL, SIZE_LABEL, INTERRUPTIBLE_LABEL];

pub struct MachineEditor<'a> {
    machine: &'a Object,
    cluster: &'a ClusterInfo,
    raw: Value,
    /// To the second, as Kubernetes stores times.
    now: String,
}

impl<'a> MachineEditor<'a> {
    pub fn new(machine: &'a Object, cluster: &'a ClusterInfo, now: Timestamp) -> Self {
        Self { machine, cluster, raw: machine.raw.clone(), now: format!("{now:.0}") }
    }

    pub fn finish(mut self) -> Value {
        if self.raw.get("status") != self.machine.raw.get("status") {
            self.set(&["status", "lastUpdated"], self.now.clone());
        }
        self.raw
    }

    pub fn finalizer(&mut self, wanted: bool) {
        let mut finalizers = self.machine.metadata.finalizers.clone();
        finalizers.retain(|name| name != names::MACHINE_FINALIZER);
        finalizers.extend(wanted.then(|| names::MACHINE_FINALIZER.to_owned()));
        self.set_list(&["metadata", "finalizers"], finalizers.into_iter().map(Value::from));
    }

    pub fn phase(&mut self, phase: &str) {
        self.set(&["status", "phase"], phase);
    }

    pub fn fail(&mut self, reason: Option<&str>, message: &str) {
        self.phase("Failed");
        self.set(&["status", "errorMessage"], one_short_line(message));
        if let Some(reason) = reason {
            self.set(&["status", "errorReason"], reason);
        }
        self.set(&["metadata", "annotations", STATE_ANNOTATION], "Unknown");
        if let Some(state) = self.raw.pointer_mut("/status/providerStatus/instanceState") {
            *state = "Unknown".into();
        }
    }

    pub fn mark_true(&mut self, kind: &str, message: &str) {
        self.condition(kind, "True", "", "", message);
    }

    pub fn mark_false(&mut self, kind: &str, reason: &str, message: &str) {
        self.condition(kind, "False", "Warning", reason, message);
    }

    pub fn mark_unknown(&mut self, kind: &str, reason: &str, message: &str) {
        self.condition(kind, "Unknown", "", reason, message);
    }

    /// The conditions that follow from the Machine alone.
    pub fn derived_conditions(&mut self) {
        let hooks = &self.machine.machine_api().machine.lifecycle_hooks;
        self.hooks("Drainable", "Drain", &hooks.pre_drain);
        self.hooks("Terminable", "Terminate", &hooks.pre_terminate);
        if self.machine.machine_api().status.authoritative_api == "MachineAPI" {
            let message = "The AuthoritativeAPI status is set to 'MachineAPI'";
            self.condition("Paused", "False", "Info", "AuthoritativeAPIMachineAPI", message);
        }
    }

    pub fn record(&mut self, instance: &Instance) {
        let machine = self.machine;
        let is_old_providers = self.old_provider_tracks(instance);
        if machine.machine_api().machine.provider_id.is_empty() && !is_old_providers {
            self.set(&["spec", "providerID"], &*instance.provider_id);
        }
        self.set(&["metadata", "annotations", STATE_ANNOTATION], &*instance.state);
        self.locate(instance);
        self.set_list(&["status", "addresses"], instance.addresses.iter().map(|a| json!(a)));
        let labels = [
            (REGION_LABEL, &instance.region),
            (ZONE_LABEL, &instance.zone),
            (SIZE_LABEL, &instance.size),
        ];
        let is_set = |key| machine.metadata.labels.get(key).is_some_and(|value| !value.is_empty());
        if self.is_on(Platform::Aws) || !labels.iter().all(|(key, _)| is_set(*key)) {
            for (key, value) in labels.into_iter().filter(|(_, value)| !value.is_empty()) {
                self.set(&["metadata", "labels", key], &**value);
            }
        }
        if instance.interruptible {
            self.set(&["metadata", "labels", INTERRUPTIBLE_LABEL], "");
            self.set(&["spec", "metadata", "labels", INTERRUPTIBLE_LABEL], "");
        }
        if self.is_on(Platform::Aws) {
            self.set(&["status", "providerStatus", "instanceId"], &*instance.id);
            self.set(&["status", "providerStatus", "instanceState"], &*instance.state);
            self.creation("True", "MachineCreationSucceeded", "Machine successfully created");
        } else {
            self.set(&["metadata", "annotations", names::SERVER_ID_ANNOTATION], &*instance.id);
            // A copy that came with another Machine's manifest would cost that one its server.
            if !is_old_providers {
                self.unset(&["metadata", "annotations", names::INSTANCE_STATUS_ANNOTATION]);
            }
        }
    }

    pub fn locate(&mut self, instance: &Instance) {
        if let Some(location) = &instance.location {
            self.set(&["metadata", "annotations", LOCATION_ANNOTATION], &**location);
        }
    }

    /// For an instance that is known to be gone. Its Machine's deletion then does not depend on
    /// STS, to which a private cluster may have no route.
    pub fn forget_location(&mut self) {
        if self.is_on(Platform::Aws) {
            self.unset(&["metadata", "annotations", LOCATION_ANNOTATION]);
        }
    }

    pub fn creation_failed(&mut self, reason: &str, message: &str) {
        if self.is_on(Platform::Aws) {
            self.creation("False", reason, message);
        }
    }

    pub fn spend_launch_token(&mut self) {
        let spent = self.machine.spent_launch_tokens().wrapping_add(1);
        self.set(&["metadata", "annotations", names::SPENT_TOKENS_ANNOTATION], spent.to_string());
    }

    /// Whether the spec and the provider's copy of it must be left as they are.
    fn old_provider_tracks(&self, instance: &Instance) -> bool {
        let annotations = &self.machine.metadata.annotations;
        self.cluster.may_have(Behaviour::OpenStackDestroysServerOnEdit)
            && annotations.contains_key(names::INSTANCE_STATUS_ANNOTATION)
            && annotations.get(names::SERVER_ID_ANNOTATION) == Some(&instance.id)
    }

    fn is_on(&self, platform: Platform) -> bool {
        self.machine.platform() == Some(platform)
    }

    fn hooks(&mut self, kind: &str, operation: &str, hooks: &[Hook]) {
        if hooks.is_empty() {
            return self.mark_true(kind, "");
        }
        let in_go = |hook: &Hook| format!("{{Name:{} Owner:{}}}", hook.name, hook.owner);
        let hooks = hooks.iter().map(in_go).collect::<Vec<_>>().join(" ");
        let message = format!("{operation} operation currently blocked by: [{hooks}]");
        self.mark_false(kind, "HookPresent", &message);
    }

    fn condition(&mut self, kind: &str, status: &str, severity: &str, reason: &str, text: &str) {
        let fields = [("status", status), ("severity", severity), ("reason", reason)];
        self.upsert(&["status", "conditions"], kind, &fields, text);
    }

    fn creation(&mut self, status: &str, reason: &str, message: &str) {
        let path = ["status", "providerStatus", "conditions"];
        self.upsert(&path, "MachineCreation", &[("status", status), ("reason", reason)], message);
    }

    /// A condition keeps its time, and the list its order, unless the condition says something new.
    fn upsert(&mut self, path: &[&str], kind: &str, fields: &[(&str, &str)], message: &str) {
        let message = one_short_line(message);
        let fields = [fields, &[("type", kind), ("message", &message)]].concat();
        let text = |condition: &Value, key: &str| {
            condition.get(key).and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        let mut all = self.slot(path).as_array().cloned().unwrap_or_default();
        if all.iter().any(|old| fields.iter().all(|(key, value)| text(old, key) == *value)) {
            return;
        }
        all.retain(|old| text(old, "type") != kind);
        let stated = fields.into_iter().filter(|(_, value)| !value.is_empty());
        all.push(stated.chain([("lastTransitionTime", &*self.now)]).collect());
        all.sort_by_key(|condition| text(condition, "type"));
        self.set(path, all);
    }

    fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        *self.slot(path) = value.into();
    }

    /// Go omits an empty list.
    fn set_list(&mut self, path: &[&str], items: impl Iterator<Item = Value>) {
        let items: Vec<Value> = items.collect();
        if items.is_empty() { self.unset(path) } else { self.set(path, items) }
    }

    fn unset(&mut self, path: &[&str]) {
        let Some((last, parents)) = path.split_last() else { return };
        let parent = parents.iter().try_fold(&mut self.raw, |value, key| value.get_mut(key));
        if let Some(Value::Object(parent)) = parent {
            parent.remove(*last);
        }
    }

    /// Makes every map on the way, so that a missing one is no obstacle.
    fn slot(&mut self, path: &[&str]) -> &mut Value {
        path.iter().fold(&mut self.raw, |value, key| {
            if !value.is_object() {
                *value = Map::new().into();
            }
            match value {
                Value::Object(map) => map.entry(*key).or_insert(Value::Null),
                other => other,
            }
        })
    }
}
