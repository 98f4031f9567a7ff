//! Rules for edits of a Machine that has an instance.

mod command;
mod control_plane_boot_edit;
mod effect;
mod live_edit_destroys_server;
mod live_edit_ignored;
mod live_edit_loses_instance;

use machineguard_model::decode::is_unset;
use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::ProviderSpec;
use machineguard_model::text;
use serde_json::Value;

use crate::prelude::*;
pub use command::shell_word;
pub(crate) use effect::Effect;
pub use live_edit_destroys_server::takes_back_edit;

pub(crate) static RULES: &[&crate::Rule] = &[
    &control_plane_boot_edit::RULE,
    &live_edit_ignored::RULE,
    &live_edit_loses_instance::RULE,
    &live_edit_destroys_server::RULE,
];

/// One changed providerSpec field.
struct Edit {
    field: String,
    effect: Effect,
    old: Value,
    new: Value,
}

impl Edit {
    fn describe(&self) -> String {
        let show = |value: &Value| match value {
            value if is_unset(value) => "unset".to_owned(),
            value => text::shortened(&value.to_string(), 80).into_owned(),
        };
        format!("changing {} to {}", show(&self.old), show(&self.new))
    }
}

/// The stored Machine, if this is an update of one that has an instance.
fn live_machine<'a>(cx: &Context<'a>) -> Option<&'a Object> {
    let cluster = cx.input.cluster;
    // From 4.10 the server-id annotation alone was copied from another Machine's manifest.
    let annotation_counts = cluster.may_have(Behaviour::OpenStackDestroysServerOnEdit);
    let is_live =
        |old: &Object| if annotation_counts { old.has_instance() } else { old.was_provisioned() };
    cx.input.old().filter(|old| old.kind == Kind::Machine && is_live(old))
}

pub(crate) fn is_overridden(cx: &Context<'_>) -> bool {
    cx.input.object.allows_live_edits()
}

fn edits(launch: &Launch, cx: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    let before = live_machine(cx).and_then(|old| old.view.launches.first());
    if let Some(before) = before.filter(|before| {
        before.spec != launch.spec && before.account.platform == launch.account.platform
    }) {
        let mut record = |field: &str, old: &Value, new: &Value| {
            let effect = Effect::of(field, before, launch);
            edits.push(Edit {
                field: field.to_owned(),
                effect,
                old: old.clone(),
                new: new.clone(),
            });
        };
        differences("", &before.spec.canonical(), &launch.spec.canonical(), &mut record);
    }
    edits
}

/// Descends into maps; a list is one value.
fn differences(
    path: &str,
    old: &Value,
    new: &Value,
    record: &mut impl FnMut(&str, &Value, &Value),
) {
    if old == new || (is_unset(old) && is_unset(new)) {
        return;
    }
    let Some(map) = new.as_object().or(old.as_object()).filter(|_| path != "serverMetadata") else {
        return record(path, old, new);
    };
    for key in map.keys() {
        let child = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
        differences(
            &child,
            old.get(key).unwrap_or(&Value::Null),
            new.get(key).unwrap_or(&Value::Null),
            record,
        );
    }
}

/// Whether a live Machine's instance runs on the spec's image or size, which then need not exist.
pub(crate) fn already_runs_on(effect: Effect, cx: &mut Context<'_>) -> bool {
    cx.launch().is_some_and(|launch| records_reality(effect, launch, cx) == Ok(true))
}

/// Whether the cloud, or the provider's own record, says that the instance already is as the spec has it.
fn records_reality(effect: Effect, launch: &Launch, cx: &mut Context<'_>) -> Result<bool, Unknown> {
    let Some(id) = live_machine(cx).and_then(Object::instance_id).map(str::to_owned) else {
        return Ok(false);
    };
    if takes_back_edit(&cx.input) {
        return Ok(true);
    }
    Ok(match (&launch.spec, effect) {
        (ProviderSpec::Aws(spec), effect) => {
            cx.ask(aws::InstanceById(id))?.is_some_and(|instance| match effect {
                Effect::Image => instance.image == spec.ami.id,
                Effect::Size => instance.instance_type == spec.instance_type,
                _ => true,
            })
        }
        (ProviderSpec::OpenStack(spec), Effect::Image) => {
            let (server, images) = (
                cx.ask(os::ServerById(id)),
                cx.ask(os::ImagesNamed(spec.boot_image().1.to_owned())),
            );
            server?.zip(images?).is_some_and(|(server, images)| {
                images.iter().any(|image| image.id == server.image_id)
            })
        }
        (ProviderSpec::OpenStack(spec), effect) => cx
            .ask(os::ServerById(id))?
            .is_some_and(|server| effect != Effect::Size || server.flavor == spec.flavor),
    })
}

/// Why an edit is not taken as a record of what the instance has; `None` if it is.
fn unconfirmed(edit: &Edit, launch: &Launch, cx: &mut Context<'_>) -> Option<String> {
    match records_reality(edit.effect, launch, cx) {
        Ok(true) => None,
        Ok(false) => Some(String::new()),
        Err(unknown) => Some(format!(" (the cloud could not confirm the new value: {unknown})")),
    }
}
