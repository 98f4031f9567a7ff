//! The kinds that machineguard asks for. Pure.

use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::{Event, Node, Pod};
use kube::api::DynamicObject;
use serde_json::from_slice;

pub struct Kind {
    /// The plural of URLs and file names.
    pub resource: &'static str,
    pub name: &'static str,
    /// Large, and of interest only where the Machine API is.
    pub is_bulky: bool,
}

const fn kind(resource: &'static str, name: &'static str) -> Kind {
    Kind { resource, name, is_bulky: false }
}

/// A folder answers for any kind. An archive is read once, and only these are kept.
const KINDS: [Kind; 21] = [
    kind("certificatesigningrequests", "CertificateSigningRequest"),
    kind("clusteroperators", "ClusterOperator"),
    kind("clusterversions", "ClusterVersion"),
    Kind { is_bulky: true, ..kind("configmaps", "ConfigMap") },
    kind("controlplanemachinesets", "ControlPlaneMachineSet"),
    kind("deployments", "Deployment"),
    kind("endpoints", "Endpoints"),
    kind("endpointslices", "EndpointSlice"),
    Kind { is_bulky: true, ..kind("events", "Event") },
    kind("infrastructures", "Infrastructure"),
    kind("leases", "Lease"),
    kind("machineautoscalers", "MachineAutoscaler"),
    kind("machinehealthchecks", "MachineHealthCheck"),
    kind("machinepolicies", "MachinePolicy"),
    kind("machines", "Machine"),
    kind("machinesets", "MachineSet"),
    kind("mutatingwebhookconfigurations", "MutatingWebhookConfiguration"),
    kind("nodes", "Node"),
    kind("poddisruptionbudgets", "PodDisruptionBudget"),
    kind("pods", "Pod"),
    kind("validatingwebhookconfigurations", "ValidatingWebhookConfiguration"),
];

pub fn find(resource: &str) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.resource == resource)
}

/// `MachinePolicies`, for a message.
pub fn plural(resource: &str) -> String {
    let Some(Kind { name, .. }) = find(resource) else { return resource.to_owned() };
    let stem = name.trim_end_matches('y');
    format!("{stem}{}", resource.get(stem.len()..).unwrap_or_default())
}

/// An API server stores no object that fails this. One that did would end a client's listing.
pub fn decodes(resource: &str, json: &[u8]) -> bool {
    match resource {
        "certificatesigningrequests" => from_slice::<CertificateSigningRequest>(json).is_ok(),
        "events" => from_slice::<Event>(json).is_ok(),
        "nodes" => from_slice::<Node>(json).is_ok(),
        "pods" => from_slice::<Pod>(json).is_ok(),
        _ => from_slice::<DynamicObject>(json).is_ok(),
    }
}
