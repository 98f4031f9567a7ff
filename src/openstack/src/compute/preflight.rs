//! What is wrong with a spec, as far as can be told without asking the cloud.

use machineguard_cloud::CreateError;
use machineguard_model::decode::DecodeIssueKind;
use machineguard_model::facts::Unknown;
use machineguard_model::machine_api::Address;
use machineguard_model::openstack::{ImageSource, Plan};

use super::choice::obstacle;
use super::owner::{MachineOwner, ROOT};

const NO_FLOATING_IPS: &str =
    "floating IPs are not assigned; associate one with the server's port instead";

pub fn check(owner: &MachineOwner, plan: &Plan) -> Result<(), CreateError> {
    if plan.image_source == ImageSource::Volume {
        let reason = "only this release's stock provider boots an existing volume; for an image, \
            set it to image";
        let field = "rootVolume.sourceType".to_owned();
        return Err(CreateError::Unsupported { field, reason: reason.to_owned() });
    }
    if let Some((field, reason)) = unsupported(owner) {
        return Err(CreateError::Unsupported { field, reason });
    }
    contradiction(plan).map_or(Ok(()), |fault| Err(CreateError::Invalid(fault)))
}

/// For a server that the stock provider created, and may not have finished.
pub fn check_floating_ip(owner: &MachineOwner, addresses: &[Address]) -> Result<(), Unknown> {
    let wanted = &owner.spec.floating_ip;
    if wanted.is_empty() || addresses.iter().any(|held| held.address == *wanted) {
        return Ok(());
    }
    Err(obstacle(format!("floatingIP: {NO_FLOATING_IPS}")))
}

fn unsupported(owner: &MachineOwner) -> Option<(String, String)> {
    let unread = owner.machine.machine_api().provider_issues.iter().find_map(|issue| {
        let reason = match &issue.kind {
            DecodeIssueKind::UnknownKey { .. } => {
                "it is not a field that machineguard knows".to_owned()
            }
            DecodeIssueKind::WrongType { expected, .. } => format!("it must be {expected}"),
            DecodeIssueKind::Unquoted { .. } => return None,
        };
        Some((issue.path.clone(), reason))
    });
    unread.or_else(|| {
        (!owner.spec.floating_ip.is_empty()).then(|| ("floatingIP".into(), NO_FLOATING_IPS.into()))
    })
}

fn contradiction(plan: &Plan) -> Option<String> {
    let ports = &plan.ports.value;
    if !plan.image.is_set() {
        return Some(format!("{}: no image is named", plan.image.path));
    }
    if ports.is_empty() {
        return Some(format!("{}: the server would have no port", plan.ports.path));
    }
    if let Some(port) = ports.iter().find(|it| it.network.is_none() && it.fixed_ips.is_empty()) {
        return Some(format!("{}: names neither a network nor a subnet", port.path));
    }
    plan.block_devices.value.iter().find_map(|device| match device.storage.value.as_str() {
        _ if device.name.value == ROOT => {
            Some(format!("{}: \"root\" is reserved", device.name.path))
        }
        "Volume" | "Local" => None,
        _ => Some(format!("{}: must be Volume or Local", device.storage.path)),
    })
}

#[cfg(test)]
mod tests {
    use machineguard_model::ClusterInfo;
    use serde_json::{Value, json};

    use super::*;
    use crate::compute::fixtures::machine;

    fn outcome(key: &str, value: Value) -> String {
        let mut spec = json!({"image": "rhcos", "networks": [{"uuid": "n"}]});
        spec[key] = value;
        let machine = machine(spec);
        let owner = MachineOwner::new(&machine);
        match check(&owner, &owner.spec.plan(&machine, &ClusterInfo::default())) {
            Ok(()) => "fine".to_owned(),
            Err(CreateError::Unsupported { field, .. }) => format!("unsupported {field}"),
            Err(CreateError::Invalid(fault)) => format!("invalid {fault}"),
            Err(other) => format!("{other:?}"),
        }
    }

    #[test]
    fn a_running_server_that_lacks_its_floating_ip_is_reported() {
        let held = [Address { kind: "ExternalIP".into(), address: "192.0.2.1".into() }];
        for (wanted, fine) in [("", true), ("192.0.2.1", true), ("192.0.2.2", false)] {
            let machine = machine(json!({"floatingIP": wanted}));
            assert_eq!(
                check_floating_ip(&MachineOwner::new(&machine), &held).is_ok(),
                fine,
                "{wanted}"
            );
        }
    }

    #[test]
    fn nothing_is_dropped_silently() {
        for (key, value, expected) in [
            ("flavor", json!(4), "fine"),
            ("floatingIP", json!("192.0.2.1"), "unsupported floatingIP"),
            ("ports", json!([{"networkID": "n", "qos": "x"}]), "unsupported ports[0].qos"),
            ("trunk", json!("yes"), "unsupported trunk"),
            ("networks", json!([]), "invalid networks:"),
            ("ports", json!([{}]), "invalid ports[0]:"),
            ("rootVolume", json!({"diskSize": 1}), "invalid rootVolume.sourceUUID:"),
            (
                "additionalBlockDevices",
                json!([{"name": "root"}]),
                "invalid additionalBlockDevices[0].name:",
            ),
            (
                "additionalBlockDevices",
                json!([{"name": "a"}]),
                "invalid additionalBlockDevices[0].storage",
            ),
        ] {
            let outcome = outcome(key, value);
            assert!(outcome.starts_with(expected), "{key}: {outcome}");
        }
    }
}
