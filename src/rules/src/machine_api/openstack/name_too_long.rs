use machineguard_model::Plan;
use serde_json::Value;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-name-too-long",
    action: Action::Deny,
    what: "A Machine's name, or a ControlPlaneMachineSet's `machineNamePrefix`, makes a volume's \
        name or description longer than 255 characters. A name of over 63 characters only warns.",
    why: "Cinder refuses the volume. A host name has at most 63 characters, so the Node cannot \
        have the name of its Machine, and may never join.",
    remedy: "Choose a name of at most 63 characters.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewMachine,
        bad: "metadata:\n  name: \"worker-with-a-name-that-goes-on-and-on-and-on-and-on-and-on-and-on-\\\n    \
            and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-\\\n    \
            and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on-and-on\"\n\
            spec: {providerSpec: {value: {rootVolume: {sourceUUID: rhcos-4.5, diskSize: 100}}}}",
        field: "metadata.name",
        good: "metadata: {name: worker-0}",
    },
    check: Check::Object(check),
};

const MAX_HOST_NAME: usize = 63;
const MAX_CINDER_CHARS: usize = 255;

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    // The API server cuts the names of a MachineSet's Machines to fit.
    let (field, name, added) = match object.kind {
        Kind::Machine if object.machine_api().status.node_ref.is_none() => {
            ("metadata.name", object.metadata.name.as_str(), 0)
        }
        Kind::ControlPlaneMachineSet => {
            let prefix = object.raw.pointer("/spec/machineNamePrefix").and_then(Value::as_str);
            ("spec.machineNamePrefix", prefix.unwrap_or_default(), "-xxxxx-0".len())
        }
        _ => return Ok(()),
    };
    let length = name.len() + added;
    if length <= MAX_HOST_NAME {
        return Ok(());
    }
    let Some(Plan::OpenStack(plan)) = cx.input.plans().first() else { return Ok(()) };
    let volumes = plan.volumes.value.iter().map(|volume| length + added_for(volume));
    let longest =
        volumes.max().filter(|_| cx.input.cluster.has(Behaviour::OpenStackDescribesVolumes));
    if let Some(longest) = longest.filter(|longest| *longest > MAX_CINDER_CHARS) {
        let message = format!(
            "gives a volume a name or description of {longest} characters; Cinder takes \
            {MAX_CINDER_CHARS}"
        );
        let launches = !cx.input.was_launched();
        cx.report(field, name, message).certain_if(launches);
    } else {
        let message = format!(
            "names a server with {length} characters, and a host name may have {MAX_HOST_NAME}"
        );
        cx.report(field, name, message).certain_if(false);
    }
    Ok(())
}

/// The most characters that the provider adds to the Machine's name.
fn added_for(volume: &os::PlannedVolume) -> usize {
    let description =
        if volume.name == "root" { "Root volume for " } else { "Additional block device for " };
    description.len().max(1 + volume.name.chars().count())
}
