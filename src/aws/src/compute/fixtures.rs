use machineguard_model::{ClusterInfo, Kind, Object, names};
use serde_json::{Value, json};

pub(super) const UID: &str = "0b7e6c52-9d1f-4c3a-8a55-2f6d1e9b4c70";

/// Machine `machines/worker` of cluster `demo`, after `edit`.
pub(super) fn machine(edit: impl FnOnce(&mut Value)) -> Object {
    let mut raw = json!({
        "metadata": {
            "name": "worker",
            "uid": UID,
            "creationTimestamp": "2024-05-01T12:00:00Z",
            "labels": {names::CLUSTER_LABEL: "demo"},
        },
        "spec": {"providerSpec": {"value": {"kind": "AWSMachineProviderConfig"}}},
    });
    edit(&mut raw);
    Object::new(Kind::Machine, raw, "machines", &ClusterInfo::default())
}

pub(super) fn machine_with(mut provider_spec: Value) -> Object {
    provider_spec["kind"] = "AWSMachineProviderConfig".into();
    machine(|raw| raw["spec"]["providerSpec"]["value"] = provider_spec)
}
