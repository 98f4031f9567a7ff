//! What CAPO reads of an OpenStackMachine and its OpenStackCluster.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster_api::identity::OpenStackIdentityRef;
use crate::cluster_api::{MachineContext, read_at};

/// All that CAPO has when it launches one server.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub machine: Arc<MachineSpec>,
    pub cluster: Option<Arc<Cluster>>,
    pub context: MachineContext,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub identity_ref: Option<OpenStackIdentityRef>,
}

impl MachineSpec {
    pub(crate) fn read(spec: &Value) -> Self {
        read_at(spec, "")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    pub identity_ref: OpenStackIdentityRef,
}

impl Cluster {
    pub(crate) fn read(raw: &Value) -> Self {
        read_at(raw, "/spec")
    }
}
