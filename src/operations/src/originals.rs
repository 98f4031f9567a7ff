//! Objects that only repeat another, which commands count in their place. Pure.

use machineguard_model::names::DEFAULT_NAMESPACE;
use machineguard_model::tenancy::OPENSHIFT_NAMESPACE;
use machineguard_model::{Kind, Object, ObjectName};

const NODE_POOL_ANNOTATION: &str = "hypershift.openshift.io/nodePool";

/// The NodePool that HyperShift made it from.
pub(crate) fn node_pool_of(object: &Object) -> Option<ObjectName> {
    let (namespace, name) =
        object.metadata.annotations.get(NODE_POOL_ANNOTATION)?.split_once('/')?;
    let is_hosted = object.metadata.namespace.strip_prefix(namespace)?.starts_with('-');
    is_hosted.then(|| ObjectName::new(Kind::NodePool, namespace, name))
}

/// Of one of OpenShift's paused mirrors, its namesake in the other API.
pub(crate) fn mirrored(object: &Object) -> Option<ObjectName> {
    let (kind, namespace) = match (object.kind, object.metadata.namespace.as_str()) {
        _ if !object.is_paused() => return None,
        (Kind::Machine, DEFAULT_NAMESPACE) => (Kind::CapiMachine, OPENSHIFT_NAMESPACE),
        (Kind::MachineSet, DEFAULT_NAMESPACE) => (Kind::CapiMachineSet, OPENSHIFT_NAMESPACE),
        (Kind::CapiMachine, OPENSHIFT_NAMESPACE) => (Kind::Machine, DEFAULT_NAMESPACE),
        (Kind::CapiMachineSet, OPENSHIFT_NAMESPACE) => (Kind::MachineSet, DEFAULT_NAMESPACE),
        _ => return None,
    };
    Some(ObjectName::new(kind, namespace, object.name()))
}
