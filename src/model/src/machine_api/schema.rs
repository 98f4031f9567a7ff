//! The fields that we read of the three kinds, outside the providerSpec.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::launch::FailureDomains;
use crate::Selector;
use crate::metadata::{Metadata, Reference};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Envelope<S: Default> {
    pub metadata: Metadata,
    pub spec: S,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SetSpec {
    pub replicas: Option<i32>,
    pub selector: Selector,
    pub state: String,
    pub template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Template {
    pub metadata: Metadata,
    pub spec: MachineSpec,
    pub failure_domains: FailureDomains,
    #[serde(rename = "machines_v1beta1_machine_openshift_io")]
    pub control_plane: Option<Box<Template>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    /// Labels and annotations for the Node.
    pub metadata: Metadata,
    pub lifecycle_hooks: LifecycleHooks,
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// Read only so that a providerSpec which is not a map leaves an issue.
    #[serde(rename = "providerSpec")]
    _provider_spec: BTreeMap<String, IgnoredAny>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LifecycleHooks {
    pub pre_drain: Vec<Hook>,
    pub pre_terminate: Vec<Hook>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub name: String,
    pub owner: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    pub node_ref: Option<Reference>,
    pub addresses: Vec<Address>,
    pub provider_status: ProviderStatus,
    pub conditions: Vec<Condition>,
    pub error_message: String,
    #[serde(rename = "authoritativeAPI")]
    pub authoritative_api: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, Deserialize)]
#[serde(default)]
pub struct Address {
    #[serde(rename = "type")]
    pub kind: String,
    pub address: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderStatus {
    pub instance_id: String,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: String,
}
