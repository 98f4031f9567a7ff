//! Rules about the instance of a stored Machine. No request is ever judged by them.

mod instance_broken;
mod instance_gone;
mod instance_stopped;

use machineguard_model::instance::{State, Status};
use machineguard_model::text::{one_line, shortened};
use machineguard_model::{Finding, Kind, Object};

pub use self::instance_broken::RULE as INSTANCE_BROKEN;
pub use self::instance_gone::RULE as INSTANCE_GONE;
pub use self::instance_stopped::RULE as INSTANCE_STOPPED;
use crate::machine_api::prelude::*;
use crate::shell_word;

pub(crate) static RULES: &[&Rule] = &[&INSTANCE_GONE, &INSTANCE_STOPPED, &INSTANCE_BROKEN];

const MAX_REASON_CHARS: usize = 300;

/// Who gave a status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The cloud or its inventory, at this place: `project openshift`, `region us-east-1`.
    Cloud(String),
    /// The Machine, where its controller noted what it last saw.
    Machine,
}

/// What the machine controller last saw of the instance.
pub fn noted_status(machine: &Object) -> Option<Status> {
    if machine.cluster_api().is_some() {
        let word = machine.text_at("/status/instanceState");
        return (!word.is_empty()).then(|| Status::new(word, ""));
    }
    let mut conditions = machine.machine_api().status.conditions.iter();
    if conditions.any(|it| it.kind == "InstanceExists" && it.reason == "InstanceMissing") {
        return Some(Status::default());
    }
    let word = machine.metadata.annotations.get(names::STATE_ANNOTATION);
    word.filter(|word| !word.is_empty()).map(|word| Status::new(word, ""))
}

/// `None` if the instance runs or starts, and for a Machine that is not meant to have one.
pub fn finding(machine: &Object, status: &Status, source: &Source) -> Option<Finding> {
    let id = machine.instance_id().filter(|_| !machine.is_deleting() && !machine.is_paused())?;
    let (rule, verb, remedy) = match status.state(machine.platform()?)? {
        State::Starting | State::Running => return None,
        State::Gone => (&INSTANCE_GONE, "is gone", instance_gone::remedy(machine, id, status)),
        State::Stopped => {
            (&INSTANCE_STOPPED, "is stopped", instance_stopped::remedy(machine, id, status))
        }
        State::Broken => (&INSTANCE_BROKEN, "has failed", instance_broken::remedy(machine, id)),
    };
    let Status { word, reason } = status;
    let state = if verb.ends_with(word.as_str()) { String::new() } else { format!(" ({word})") };
    let evidence = match source {
        Source::Cloud(place) if reason.is_empty() => format!(" in {place}"),
        Source::Cloud(place) => format!(" in {place}: {}", shortened(reason, MAX_REASON_CHARS)),
        Source::Machine => {
            let is_in_status = word.is_empty() || machine.cluster_api().is_some();
            let note = if is_in_status { "status" } else { "instance-state annotation" };
            format!(", going only by the Machine's {note}, since the cloud was not asked")
        }
    };
    let message = format!("instance {} {verb}{state}{evidence}", quoted(id));
    let finding = rule.finding(id_field(machine), id, one_line(&message).into_owned());
    Some(Finding { remedy: one_line(&remedy).into_owned().into(), ..finding })
}

/// Where the Machine records its instance.
pub fn id_field(machine: &Object) -> &'static str {
    if let Some((field, _)) = machine.recorded_instance() {
        return field;
    }
    match machine.bound_instance_id() {
        None => "metadata.annotations[openstack-resourceId]",
        Some(id) if machine.machine_api().machine.provider_id.ends_with(id) => "spec.providerID",
        Some(_) => "status.providerStatus.instanceId",
    }
}

/// The command comes last, so that no punctuation is pasted with it.
fn replacement(machine: &Object) -> String {
    let (name, namespace) = (shell_word(machine.name()), shell_word(&machine.metadata.namespace));
    let is_of_a_set = machine.is_in_machine_set();
    if let Some(view) = machine.cluster_api() {
        // Deleting an AWSMachine or OpenStackMachine would leave its Machine behind.
        let name = view.users.first().map_or(name, |user| shell_word(&user.name));
        let advice = match machine.controller() {
            _ if view.is_control_plane => "If etcd keeps its quorum without it, delete the Machine",
            Some(_) => "Delete the Machine, and its set makes another",
            None => "Delete the Machine, and create another",
        };
        let group = Kind::CapiMachine.group();
        format!("{advice}: kubectl delete machines.{group} {name} -n {namespace}")
    } else if is_of_a_set && !machine.looks_like_control_plane() {
        format!(
            "Delete the Machine, and its set makes another: kubectl delete machines.{} {name} -n {namespace}",
            names::API_GROUP
        )
    } else {
        format!(
            "Plan the Machine's replacement: machineguard replace {name} --namespace {namespace}"
        )
    }
}
