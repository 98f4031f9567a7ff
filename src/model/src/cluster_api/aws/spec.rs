//! What CAPA reads of an AWSMachine and its AWSCluster.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster_api::identity::AwsIdentityRef;
use crate::cluster_api::{MachineContext, names, read_at};
use crate::metadata::Metadata;

/// All that CAPA has when it launches one instance.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub machine: Arc<MachineSpec>,
    pub cluster: Option<Arc<Cluster>>,
    pub context: MachineContext,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub instance_type: String,
}

impl MachineSpec {
    pub(crate) fn read(spec: &Value) -> Self {
        read_at(spec, "")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    pub region: String,
    pub identity_ref: Option<AwsIdentityRef>,
    /// Whether another controller makes its networks and groups.
    #[serde(skip)]
    pub is_external: bool,
}

impl Cluster {
    pub(crate) fn read(raw: &Value, metadata: &Metadata) -> Self {
        let is_external = metadata.annotations.contains_key(names::MANAGED_BY_ANNOTATION);
        Self { is_external, ..read_at(raw, "/spec") }
    }
}
