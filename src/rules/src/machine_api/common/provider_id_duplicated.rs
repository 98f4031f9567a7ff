use std::sync::Arc;

use machineguard_model::MachineRecord;
use machineguard_model::facts::Unknown;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "provider-id-duplicated",
    action: Action::Deny,
    what: "A Machine names an instance that another Machine has: by `providerID` or, on \
        OpenStack before OpenShift 4.10, by the annotations `openstack-resourceId` and \
        `instance-status`. Of two stored Machines, the older is only warned. So is a deletion.",
    why: "This is what a copied manifest does. The copy gets no instance of its own, and \
        deleting it can destroy the original's.",
    remedy: "Remove it from the copy before you create or delete that Machine.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachineBesideMachines,
        bad: "spec: {providerID: 'aws:///us-east-1a/i-0aaaaaaaaaaaaaaaa'}",
        field: "spec.providerID",
        good: "spec: {providerID: null}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    for (field, id) in claims(object, cx) {
        let others = other_holders(object, &id, cx)
            .map_err(|unknown| cx.leave_unchecked(&field, unknown))?;
        let Some(other) = others.first() else { continue };
        // One tenant learns no names of another.
        let other = if other.namespace == object.metadata.namespace {
            format!("Machine {}", quoted(&other.name))
        } else {
            "a Machine in another namespace".to_owned()
        };
        let message = format!(
            "instance {} is also that of {other}, and deleting either Machine can destroy it",
            quoted(&id)
        );
        let at_rest = matches!(cx.input.change, Change::None);
        cx.report(&field, &id, message).certain_if(!at_rest || !is_oldest(object, &others));
    }
    Ok(())
}

/// Whether `machine` may be a copy that has another Machine's instance, and must be let go of it.
pub(super) fn may_be_copy(machine: &Object, cx: &Context<'_>) -> bool {
    let others = machine.instance_id().and_then(|id| other_holders(machine, id, cx).ok());
    others.is_some_and(|others| !others.is_empty() && !is_oldest(machine, &others))
}

/// The instance ids that the provider would act on, each with its field.
fn claims(object: &Object, cx: &Context<'_>) -> Vec<(String, String)> {
    if object.kind != Kind::Machine {
        return Vec::new();
    }
    let named = object.machine_api().machine.provider_id.rsplit('/').next();
    let mut claims = vec![("spec.providerID".to_owned(), named.map(str::to_owned))];
    if cx.input.cluster.has(Behaviour::OpenStackDestroysServerOnEdit) {
        let field = |key: &str| format!("metadata.annotations[{key}]");
        let annotated = object.annotated_server_id().map(str::to_owned);
        claims.push((field(names::SERVER_ID_ANNOTATION), annotated));
        claims.push((field(names::INSTANCE_STATUS_ANNOTATION), id_in_instance_status(object)));
    }
    let set =
        |(field, id): (String, Option<String>)| Some((field, id.filter(|id| !id.is_empty())?));
    claims.into_iter().filter_map(set).collect()
}

/// The server that the provider deletes when it finds its copy of the Machine outdated.
fn id_in_instance_status(machine: &Object) -> Option<String> {
    let copy = machine.providers_copy()?;
    let id = copy.pointer("/metadata/annotations")?.get(names::SERVER_ID_ANNOTATION)?;
    id.as_str().map(str::to_owned)
}

fn other_holders(
    machine: &Object,
    id: &str,
    cx: &Context<'_>,
) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
    // On later releases the annotation is only a leftover of copying.
    let annotation_counts = cx.input.cluster.may_have(Behaviour::OpenStackDestroysServerOnEdit);
    let holds = |other: &MachineRecord| match &other.bound_instance_id {
        Some(bound) => bound == id,
        None => annotation_counts,
    };
    let mut others = cx.facts().machines_with_instance(id)?;
    others.retain(|other| !other.is(machine) && holds(other));
    others.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(others)
}

fn is_oldest(machine: &Object, others: &[Arc<MachineRecord>]) -> bool {
    MachineRecord::of(machine).created_at.is_some_and(|own| {
        others.iter().all(|other| other.created_at.is_none_or(|theirs| own < theirs))
    })
}
