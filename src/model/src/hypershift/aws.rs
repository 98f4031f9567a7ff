//! The AWSMachineTemplate that HyperShift makes of a NodePool.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::launch::Hosted;
use crate::ProviderSpec;
use crate::cluster_api::{Linker, MachineContext, aws, read_at};
use crate::launch::Origin;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Pool {}

impl Pool {
    pub fn read(raw: &Value) -> Self {
        read_at(raw, "/spec/platform/aws")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Cluster {
    pub region: String,
}

impl Cluster {
    pub fn read(raw: &Value) -> Self {
        read_at(raw, "/spec/platform/aws")
    }
}

pub(super) fn spec(
    _pool: &Pool,
    _hosted: Option<Hosted<'_>>,
    context: MachineContext,
    linker: &Linker<'_>,
) -> (ProviderSpec, Vec<Origin>) {
    let spec = aws::Spec { machine: Arc::default(), cluster: None, context };
    let origins = vec![linker.origin("", linker.own, "spec.platform.aws", "")];
    (ProviderSpec::Capa(Box::new(spec)), origins)
}
