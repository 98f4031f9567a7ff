//! Rules for edits of a Machine that has an instance.

mod command;
mod control_plane_boot_edit;
mod effect;
mod live_edit_destroys_server;
mod live_edit_ignored;
mod live_edit_loses_instance;

use machineguard_model::decode::is_unset;
use machineguard_model::text;
use serde_json::Value;

use crate::ReviewInput;
use crate::input::LiveInstance;
use crate::machine_api::prelude::*;
pub(crate) use command::advise_replacement;
pub use command::shell_word;
use effect::Effect;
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

pub(crate) fn instance<'a>(input: &ReviewInput<'a>) -> Option<LiveInstance<'a>> {
    let id = input.live_machine()?.instance_id()?;
    Some(LiveInstance { id, is_as_recorded: takes_back_edit(input) })
}

pub(crate) fn is_overridden(cx: &Context<'_>) -> bool {
    cx.input.object.allows_live_edits()
}

fn edits(launch: &Launch, cx: &Context<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    let before = cx.input.live_machine().and_then(|old| old.launches.first());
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

/// Why an edit is not taken as a record of what the instance has; `None` if it is.
fn unconfirmed(edit: &Edit, cx: &mut Context<'_>) -> Option<String> {
    let Some((instance, plan)) = instance(&cx.input).zip(cx.input.plans().first()) else {
        return Some(String::new());
    };
    let setting = match edit.effect {
        Effect::Image => Setting::Image,
        Effect::Size => Setting::Size,
        _ => Setting::Account,
    };
    match crate::instance::matches_plan(instance, setting, plan, cx) {
        Ok(true) => None,
        Ok(false) => Some(String::new()),
        Err(unknown) => Some(format!(" (the cloud could not confirm the new value: {unknown})")),
    }
}
