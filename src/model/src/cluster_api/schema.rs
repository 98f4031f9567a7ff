//! Cluster API's own kinds. Each is read by its shape, so one reader serves v1beta1 and v1beta2.

use serde::Deserialize;
use serde_json::Value;

use crate::decode::{Dialect, decode};
use crate::{Kind, ObjectName};

/// A reference to an object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Link {
    api_version: String,
    api_group: String,
    pub kind: String,
    pub name: String,
}

impl Link {
    /// `None` for another provider's kind.
    pub fn known_kind(&self) -> Option<Kind> {
        let group = self.api_version.split_once('/').map_or(&*self.api_group, |(group, _)| group);
        // An API server without the conversion webhook drops the other version's key.
        let fits = |kind: &Kind| group.is_empty() || group == kind.group();
        crate::Family::ClusterApi.kinds().find(|kind| kind.as_str() == self.kind && fits(kind))
    }

    pub fn in_namespace(&self, namespace: &str) -> Option<ObjectName> {
        Some(ObjectName::new(self.known_kind()?, namespace, &self.name))
    }
}

/// A Machine, or a set, deployment or control plane of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machines {
    /// Empty for a control plane, which its Cluster names.
    pub cluster_name: String,
    pub infrastructure: Link,
    pub infrastructure_path: &'static str,
    pub version: String,
    pub failure_domain: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineSpec {
    infrastructure_ref: Link,
    version: String,
    failure_domain: String,
}

impl Machines {
    pub(super) fn read(kind: Kind, raw: &Value) -> Self {
        let (holder, infrastructure_path) = match kind {
            Kind::CapiMachine => ("/spec", "spec.infrastructureRef"),
            Kind::KubeadmControlPlane if !at(raw, CONTROL_PLANE_LINK_OF_V1BETA1).is_null() => {
                ("/spec/machineTemplate", "spec.machineTemplate.infrastructureRef")
            }
            Kind::KubeadmControlPlane => {
                ("/spec/machineTemplate/spec", "spec.machineTemplate.spec.infrastructureRef")
            }
            _ => ("/spec/template/spec", "spec.template.spec.infrastructureRef"),
        };
        let mut spec: MachineSpec = read_at(raw, holder);
        if kind == Kind::KubeadmControlPlane {
            spec.version = read_at(raw, "/spec/version");
        }
        Self {
            cluster_name: read_at(raw, "/spec/clusterName"),
            infrastructure: spec.infrastructure_ref,
            infrastructure_path,
            version: spec.version,
            failure_domain: spec.failure_domain,
        }
    }
}

const CONTROL_PLANE_LINK_OF_V1BETA1: &str = "/spec/machineTemplate/infrastructureRef";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cluster {
    pub infrastructure: Link,
    pub control_plane: Link,
    pub is_provisioned: bool,
    /// In the order in which a control plane fills them.
    pub control_plane_domains: Vec<String>,
}

impl Cluster {
    pub(super) fn read(raw: &Value) -> Self {
        let flags =
            ["/status/infrastructureReady", "/status/initialization/infrastructureProvisioned"];
        let domains: Vec<(&str, &Value)> = match at(raw, "/status/failureDomains") {
            Value::Object(by_name) => by_name.iter().map(|(name, it)| (&**name, it)).collect(),
            Value::Array(listed) => {
                listed.iter().filter_map(|it| Some((it.get("name")?.as_str()?, it))).collect()
            }
            _ => Vec::new(),
        };
        let suitable =
            domains.into_iter().filter(|(_, domain)| at(domain, "/controlPlane") == true);
        Self {
            infrastructure: read_at(raw, "/spec/infrastructureRef"),
            control_plane: read_at(raw, "/spec/controlPlaneRef"),
            is_provisioned: flags.into_iter().any(|flag| at(raw, flag) == true),
            control_plane_domains: suitable.map(|(name, _)| name.to_owned()).collect(),
        }
    }
}

/// Null if there is nothing at that JSON pointer, whose keys must need no escapes.
pub(crate) fn at<'a>(raw: &'a Value, pointer: &str) -> &'a Value {
    pointer.split('/').skip(1).try_fold(raw, |value, key| value.get(key)).unwrap_or(&Value::Null)
}

/// What has the wrong type reads as unset. These kinds have schemas, which refuse it.
pub(crate) fn read_at<'a, T: Deserialize<'a> + Default>(raw: &'a Value, pointer: &str) -> T {
    decode(at(raw, pointer), Dialect::Kubernetes).0
}
