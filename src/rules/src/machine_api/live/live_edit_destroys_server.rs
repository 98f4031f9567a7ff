use machineguard_model::ClusterInfo;
use serde_json::{Value, json};

use crate::ReviewInput;
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "live-edit-destroys-server",
    action: Action::Deny,
    what: "On OpenStack before OpenShift 4.10, the providerSpec or `spec.metadata` of a Machine \
        with a server is changed.",
    why: "That provider answers any such edit by deleting the server, and creates no new one. \
        An edit passes if it brings back what the provider last recorded, in the annotation \
        instance-status.",
    remedy: "Replace the Machine instead, with `machineguard replace`. To force the edit, set the \
        annotation machineguard.io/allow-live-edit=true.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::OldClusterSpecEdit,
        bad: "tags: [reviewed]",
        field: "",
        good: "flavor: m1.large",
    },
    check: Check::Object(check),
};

/// Whether the edits of `machine` are this rule's, not those of `live-edit-ignored`.
pub(super) fn applies(machine: &Object, cluster: &ClusterInfo) -> bool {
    cluster.has(Behaviour::OpenStackDestroysServerOnEdit)
        && machine.platform() == Some(Platform::OpenStack)
}

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    let old = cx.input.live_machine().filter(|old| applies(old, cx.input.cluster));
    let (Some(old), Some(version)) = (old, cx.input.cluster.version) else { return Ok(()) };
    // That provider compares the raw providerSpec, so a new spelling is an edit too.
    let changed = [
        (object.kind.provider_field(""), old.provider_value() != object.provider_value()),
        (
            "spec.metadata".to_owned(),
            old.machine_api().machine.metadata != object.machine_api().machine.metadata
                || adds_empty_map(old, object),
        ),
    ];
    if takes_back_edit(&cx.input) {
        return Ok(());
    }
    let overridden = super::is_overridden(cx);
    for (field, _) in changed.iter().filter(|(_, changed)| *changed) {
        let edits = object.launches.first().map(|launch| super::edits(launch, cx));
        let fault = cx.report(
            field,
            "",
            format!("on OpenShift {version}, any edit of this destroys the running server"),
        );
        fault.certain_if(!overridden);
        // `replace` sets only what is in the providerSpec.
        if let Some(edits) = edits.filter(|edits| !edits.is_empty()) {
            fault.remedy(super::command::remedy(object, &edits));
        }
    }
    Ok(())
}

/// Taking back an edit that the provider has not acted on yet is what saves the server.
pub fn takes_back_edit(input: &ReviewInput<'_>) -> bool {
    let machine = input.object;
    // The provider compares bytes, which only a copy of its own writing is sure to match.
    let keeps_copy = |old: &Object| {
        let key = names::INSTANCE_STATUS_ANNOTATION;
        old.metadata.annotations.get(key) == machine.metadata.annotations.get(key)
    };
    let old = input.old().filter(|old| applies(old, input.cluster) && keeps_copy(old));
    let Some(copy) = old.and_then(Object::providers_copy) else { return false };
    let part = |raw: &Value, path| raw.pointer(path).filter(|it| **it != json!({})).cloned();
    ["/spec/metadata", "/spec/providerSpec/value"]
        .into_iter()
        .all(|path| part(&copy, path) == part(&machine.raw, path))
}

/// That provider's own copy has nil where a map is empty, and Go tells the two apart.
fn adds_empty_map(old: &Object, new: &Object) -> bool {
    ["/spec/metadata/labels", "/spec/metadata/annotations"].into_iter().any(|path| {
        let has_map = |object: &Object| object.raw.pointer(path).is_some_and(|it| it.is_object());
        has_map(new) && !has_map(old)
    })
}
