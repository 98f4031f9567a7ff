//! The objects with which OpenShift's cluster autoscaler is configured.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::cluster_api::Body;
use crate::cluster_api::names::{MAX_SIZE_ANNOTATION, MIN_SIZE_ANNOTATION};
use crate::decode::{Dialect, decode};
use crate::metadata::{Metadata, Reference};
use crate::{Kind, Object};

pub const GROUP: &str = "autoscaling.openshift.io";
pub const MACHINE_AUTOSCALER: &str = "MachineAutoscaler";
pub const CLUSTER_AUTOSCALER: &str = "ClusterAutoscaler";
pub const KINDS: [&str; 2] = [MACHINE_AUTOSCALER, CLUSTER_AUTOSCALER];
const CLUSTER_AUTOSCALER_NAME: &str = "default";
/// Its value on a Node says which of the ClusterAutoscaler's GPU limits applies.
pub const ACCELERATOR_LABEL: &str = "cluster-api/accelerator";

/// The operator copies these from a MachineAutoscaler to its set.
const MAXIMUM_ANNOTATION: &str = "machine.openshift.io/cluster-api-autoscaler-node-group-max-size";
const OWNER_ANNOTATION: &str = "autoscaling.openshift.io/machineautoscaler";

#[derive(Clone, Debug)]
pub struct MachineAutoscaler {
    pub metadata: Metadata,
    pub max_replicas: i64,
    pub target: Reference,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterAutoscaler {
    pub max_nodes: Option<i64>,
    pub max_cores: Option<i64>,
    pub max_ram_mib: Option<i64>,
    /// By the value of [`ACCELERATOR_LABEL`].
    pub max_gpus: BTreeMap<String, i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Envelope {
    api_version: String,
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    min_replicas: i32,
    max_replicas: Option<i32>,
    scale_target_ref: Reference,
    resource_limits: ResourceLimits,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResourceLimits {
    max_nodes_total: Option<i32>,
    cores: Range,
    /// In GiB.
    memory: Range,
    gpus: Vec<Range>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Range {
    max: Option<i32>,
    #[serde(rename = "type")]
    kind: String,
}

/// What the API server or the operator would refuse or ignore.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("its {0} has the wrong type")]
    WrongType(String),
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("its maxReplicas is below 1 or below its minReplicas")]
    Range,
    #[error("the operator reads only the one named {CLUSTER_AUTOSCALER_NAME}")]
    Name,
    #[error("it needs `apiVersion: {GROUP}/{0}`")]
    Version(&'static str),
}

fn read_envelope(raw: &Value, version: &'static str) -> Result<Envelope, Unusable> {
    let (envelope, issues) = decode::<Envelope>(raw, Dialect::Kubernetes);
    let stated = envelope.api_version.split_once('/');
    match issues.into_iter().next() {
        Some(issue) => Err(Unusable::WrongType(issue.path)),
        // The items of a list may have none.
        None if stated != Some((GROUP, version)) && !envelope.api_version.is_empty() => {
            Err(Unusable::Version(version))
        }
        None => Ok(envelope),
    }
}

impl MachineAutoscaler {
    pub const VERSION: &str = "v1beta1";

    pub fn read(raw: &Value) -> Result<Self, Unusable> {
        let Envelope { metadata, spec, .. } = read_envelope(raw, Self::VERSION)?;
        let maximum = spec.max_replicas.ok_or(Unusable::Missing("maxReplicas"))?;
        if spec.scale_target_ref.name.is_empty() {
            return Err(Unusable::Missing("scaleTargetRef.name"));
        }
        if maximum < spec.min_replicas.max(1) {
            return Err(Unusable::Range);
        }
        Ok(Self { metadata, max_replicas: maximum.into(), target: spec.scale_target_ref })
    }

    /// Whether the operator has given it the set. It gives a set to the first that asks.
    pub fn owns(&self, set: &Object) -> bool {
        let owner = set.metadata.annotations.get(OWNER_ANNOTATION);
        let own = (&*self.metadata.namespace, &*self.metadata.name);
        owner.and_then(|it| it.split_once('/')) == Some(own)
    }
}

impl ClusterAutoscaler {
    pub const VERSION: &str = "v1";

    pub fn read(raw: &Value) -> Result<Self, Unusable> {
        let Envelope { metadata, spec, .. } = read_envelope(raw, Self::VERSION)?;
        if metadata.name != CLUSTER_AUTOSCALER_NAME {
            return Err(Unusable::Name);
        }
        let limits = spec.resource_limits;
        let gpus = limits.gpus.into_iter().filter_map(|it| Some((it.kind, it.max?.into())));
        // The autoscaler takes a maximum of 0 as none.
        let limit = |max: Option<i32>| max.filter(|max| *max > 0).map(i64::from);
        Ok(Self {
            max_nodes: limit(limits.max_nodes_total),
            max_cores: limit(limits.cores.max),
            max_ram_mib: limit(limits.memory.max).map(|gib| gib * 1024),
            max_gpus: gpus.collect(),
        })
    }
}

impl Object {
    /// What the autoscaler itself reads, whoever wrote it.
    pub fn annotated_maximum(&self) -> Option<i64> {
        let maximum: i32 = self.metadata.annotations.get(MAXIMUM_ANNOTATION)?.parse().ok()?;
        (maximum > 0).then(|| maximum.into())
    }

    /// The same for a set of Cluster API or a NodePool, with the field that says so.
    pub fn own_maximum(&self) -> Option<(i64, String)> {
        let (maximum, field) = match &self.cluster_api()?.own.body {
            Body::NodePool(pool) => (pool.auto_scaling?.max, "spec.autoScaling.max".to_owned()),
            _ if matches!(self.kind, Kind::MachineDeployment | Kind::CapiMachineSet) => {
                let bound = |key| self.metadata.annotations.get(key)?.parse::<i32>().ok();
                // The autoscaler passes over a set that lacks either bound.
                let maximum = bound(MIN_SIZE_ANNOTATION).and(bound(MAX_SIZE_ANNOTATION))?;
                (maximum, format!("metadata.annotations[{MAX_SIZE_ANNOTATION}]"))
            }
            _ => return None,
        };
        (maximum > 0).then(|| (maximum.into(), field))
    }
}
