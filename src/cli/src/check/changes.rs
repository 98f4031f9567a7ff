//! What applying a manifest changes, and what that does to the Machines. Pure.

use std::collections::BTreeSet;

use machineguard_model::text::{counted, one_line, shortened};
use machineguard_model::{Kind, Object};
use serde::Serialize;
use serde_json::Value;

use super::finding::short_field;
use super::rollouts;
use crate::manifests::{FilePosition, Manifest, ObjectId};
use crate::stored::apply::LAST_APPLIED;

const MAX_VALUE_CHARS: usize = 80;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub object: ObjectId,
    pub action: Action,
    #[serde(flatten)]
    pub position: FilePosition,
    pub fields: Vec<FieldChange>,
    pub effects: Vec<String>,
    pub machines_created: usize,
    pub machines_deleted: usize,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Remove,
}

/// A value that is not set is null.
#[derive(Serialize)]
pub struct FieldChange {
    pub field: String,
    pub old: Value,
    pub new: Value,
}

impl FieldChange {
    /// The API server puts these back when they are dropped.
    fn restores_default(&self) -> bool {
        let is_default = match self.field.rsplit('.').next() {
            Some("authoritativeAPI") => self.old == "MachineAPI",
            _ => self.field == "spec.replicas" && self.old == 1,
        };
        is_default && self.new.is_null()
    }
}

impl Change {
    pub fn creation(object: &Object, manifest: &Manifest) -> Self {
        let position = manifest.origin.locate(&manifest.document, "kind");
        let created = if object.has_instance() { 0 } else { machines_of(object) };
        Self::new(object, Action::Create, position, (0, created))
    }

    /// `None` if nothing changes.
    pub fn update(old: &Object, new: &Object, manifest: &Manifest) -> Option<Self> {
        let mut fields = Vec::new();
        for pointer in ["/metadata/labels", "/metadata/annotations", "/spec"] {
            let [old, new] = [old, new].map(|it| it.raw.pointer(pointer).unwrap_or(&Value::Null));
            differences(&pointer.trim_start_matches('/').replace('/', "."), old, new, &mut fields);
        }
        fields.retain(|it| !it.restores_default());
        let inherited = rollouts::inherits_change(old, new).then_some("kind");
        let first = fields.first().map(|it| it.field.as_str()).or(inherited)?;
        let position = manifest.origin.locate(&manifest.document, first);
        let machines = (machines_of(old), machines_of(new));
        let mut change = Self::new(new, Action::Update, position, machines);
        let has_new_template = fields.iter().any(|it| it.field.starts_with("spec.template"));
        change.effects.extend(effect_on_running(old, new, has_new_template));
        Some(Self { fields, ..change })
    }

    pub fn removal(object: &Object, position: FilePosition) -> Self {
        let mut change = Self::new(object, Action::Remove, position, (machines_of(object), 0));
        change.effects.iter_mut().for_each(|it| *it += ", if what applies these files prunes it");
        change
    }

    /// A heading, then the fields, then the effects.
    pub fn lines(&self) -> Vec<String> {
        let Self { object, action, position, .. } = self;
        let verb = match action {
            Action::Create => "Creates",
            Action::Update => "Changes",
            Action::Remove => "Removes",
        };
        let applied = position.rendered_from.as_ref().unwrap_or(&position.file);
        let heading = format!("{verb} {} {} ({applied})", object.shown_kind(), object.shown());
        let shown = |value: &Value| match value {
            Value::Null => "unset".to_owned(),
            value => shortened(&value.to_string(), MAX_VALUE_CHARS).into_owned(),
        };
        let kind = object.known_kind();
        let fields = self.fields.iter().map(|FieldChange { field, old, new }| {
            let field = kind.map_or(field.as_str(), |kind| short_field(kind, field));
            format!("{field}: {} -> {}", shown(old), shown(new))
        });
        let lines = [heading].into_iter().chain(fields).chain(self.effects.iter().cloned());
        lines.map(|line| one_line(&line).into_owned()).collect()
    }

    fn new(
        object: &Object,
        action: Action,
        position: FilePosition,
        machines: (usize, usize),
    ) -> Self {
        let (before, after) = machines;
        let (created, deleted) = (after.saturating_sub(before), before.saturating_sub(after));
        let counts = [(created, "created"), (deleted, "deleted")].into_iter().filter(|it| it.0 > 0);
        let effects =
            counts.map(|(count, verb)| format!("{} will be {verb}", counted(count, "Machine")));
        let waits =
            object.cluster_api().is_some() && object.kind.is_reviewed() && object.is_paused();
        let pause =
            waits.then(|| "it is paused, so nothing happens until that is lifted".to_owned());
        Self {
            object: ObjectId::of(object),
            action,
            position,
            fields: Vec::new(),
            effects: pause.into_iter().chain(effects).collect(),
            machines_created: created,
            machines_deleted: deleted,
        }
    }
}

/// A control-plane set adopts the masters that exist, and leaves them when it is deleted.
fn machines_of(object: &Object) -> usize {
    match object.kind {
        Kind::ControlPlaneMachineSet => 0,
        _ if object.cluster_api().is_some() => rollouts::machines_of(object),
        _ => object.wanted_machines().try_into().unwrap_or(0),
    }
}

fn effect_on_running(old: &Object, new: &Object, has_new_template: bool) -> Option<String> {
    if new.cluster_api().is_some() {
        return rollouts::effect(old, new, machines_of(old).min(machines_of(new)));
    }
    let strategy = new.raw.pointer("/spec/strategy/type").and_then(Value::as_str);
    let replaces = new.machine_api().active && strategy != Some("OnDelete");
    // The operator compares only the providerSpec.
    let has_new_spec = old.launches != new.launches;
    match (new.kind, machines_of(old).min(machines_of(new))) {
        (Kind::MachineSet, kept @ 1..) if has_new_template => Some(format!(
            "only new Machines get the new template, and {} will stay unchanged",
            counted(kept, "Machine")
        )),
        (Kind::ControlPlaneMachineSet, _)
            if replaces && (has_new_spec || !old.machine_api().active) =>
        {
            Some(
                "each master that differs from the template will be replaced, one at a time".into(),
            )
        }
        (Kind::ControlPlaneMachineSet, _) if new.machine_api().active && has_new_spec => {
            Some("a master gets the new template when it is deleted".into())
        }
        _ => None,
    }
}

fn differences(field: &str, old: &Value, new: &Value, found: &mut Vec<FieldChange>) {
    let keys = |value: &'_ Value| {
        Vec::from_iter(value.as_object().into_iter().flat_map(|it| it.keys().cloned()))
    };
    let keys = BTreeSet::from_iter([keys(old), keys(new)].concat());
    let is_map = |value: &Value| value.is_object() || value.is_null();
    match (old, new) {
        _ if old == new => {}
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                differences(&format!("{field}[{index}]"), old, new, found);
            }
        }
        _ if is_map(old) && is_map(new) && !keys.is_empty() => {
            for key in keys.iter().filter(|key| *key != LAST_APPLIED) {
                let is_word = key.chars().all(|c| c.is_ascii_alphanumeric());
                let field =
                    if is_word { format!("{field}.{key}") } else { format!("{field}[{key}]") };
                let [old, new] = [old, new].map(|it| it.get(key).unwrap_or(&Value::Null));
                differences(&field, old, new, found);
            }
        }
        _ => {
            found.push(FieldChange { field: field.to_owned(), old: old.clone(), new: new.clone() })
        }
    }
}
