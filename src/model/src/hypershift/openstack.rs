//! The OpenStackMachineTemplate that HyperShift makes of a NodePool.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::launch::Hosted;
use crate::ProviderSpec;
use crate::cluster_api::identity::OpenStackIdentityRef;
use crate::cluster_api::{Linker, MachineContext, openstack, read_at};
use crate::launch::Origin;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Pool {}

impl Pool {
    pub fn read(raw: &Value) -> Self {
        read_at(raw, "/spec/platform/openstack")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Cluster {
    pub identity_ref: OpenStackIdentityRef,
}

impl Cluster {
    pub fn read(raw: &Value) -> Self {
        read_at(raw, "/spec/platform/openstack")
    }
}

pub(super) fn spec(
    _pool: &Pool,
    _hosted: Option<Hosted<'_>>,
    context: MachineContext,
    linker: &Linker<'_>,
) -> (ProviderSpec, Vec<Origin>) {
    let spec = openstack::Spec { machine: Arc::default(), cluster: None, context };
    let origins = vec![linker.origin("", linker.own, "spec.platform.openstack", "")];
    (ProviderSpec::Capo(Box::new(spec)), origins)
}
