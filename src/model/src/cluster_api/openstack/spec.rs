//! What CAPO reads of an OpenStackMachine. Both versions are read into the shape of v1beta2.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cluster, NameFilter, NameParam, NeutronParam};
use crate::cluster_api::identity::OpenStackIdentityRef;
use crate::cluster_api::{MachineContext, at, read_at};

/// All that CAPO has when it launches one server.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub machine: Arc<MachineSpec>,
    pub cluster: Option<Arc<Cluster>>,
    pub context: MachineContext,
}

/// Without `providerID`, which the launch sets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub identity_ref: Option<OpenStackIdentityRef>,
    pub(crate) flavor: NameParam,
    pub(crate) image: ImageParam,
    pub(crate) ssh_key_name: String,
    pub(crate) ports: Vec<PortSpec>,
    pub(crate) security_groups: Vec<NeutronParam>,
    pub(crate) trunk: bool,
    pub(crate) tags: Vec<String>,
    pub(crate) server_metadata: Vec<KeyValue>,
    pub(crate) config_drive: bool,
    pub(crate) root_volume: Option<RootVolume>,
    pub(crate) additional_block_devices: Vec<BlockDevice>,
    pub(crate) server_group: NameParam,
    #[serde(rename = "floatingIPPoolRef")]
    pub(crate) floating_ip_pool_ref: Reference,
    pub(crate) scheduler_hint_additional_properties: Vec<SchedulerHint>,
    /// Whether the user wrote `flavor` or `flavorID` as text, and `disablePortSecurity`.
    #[serde(skip)]
    pub(crate) is_v1beta1: bool,
}

impl MachineSpec {
    pub(crate) fn read(raw: &Value) -> Self {
        let mut spec: Self = read_at(raw, "");
        if at(raw, "/flavor").is_string() || at(raw, "/flavorID").is_string() {
            spec.is_v1beta1 = true;
            let id: String = read_at(raw, "/flavorID");
            let name = if id.is_empty() { read_at(raw, "/flavor") } else { String::new() };
            spec.flavor = NameParam { id, filter: NameFilter { name } };
        }
        for port in &mut spec.ports {
            let negated = port.disable_port_security.map(|is_disabled| !is_disabled);
            port.enable_port_security = port.enable_port_security.or(negated);
        }
        spec
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ImageParam {
    pub id: String,
    pub filter: ImageFilter,
    /// An `Image` of the OpenStack Resource Controller.
    pub image_ref: Reference,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ImageFilter {
    pub name: String,
    pub tags: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Reference {
    api_group: String,
    kind: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PortSpec {
    pub network: Option<NeutronParam>,
    pub description: String,
    pub name_suffix: String,
    #[serde(rename = "fixedIPs")]
    pub fixed_ips: Vec<FixedIp>,
    pub security_groups: Vec<NeutronParam>,
    pub tags: Vec<String>,
    pub trunk: Option<bool>,
    pub admin_state_up: Option<bool>,
    pub mac_address: String,
    pub allowed_address_pairs: Vec<AddressPair>,
    #[serde(rename = "hostID")]
    pub host_id: String,
    pub vnic_type: String,
    pub profile: BindingProfile,
    pub enable_port_security: Option<bool>,
    /// Says only how the user wrote `enable_port_security`.
    #[serde(skip_serializing)]
    pub disable_port_security: Option<bool>,
    pub propagate_uplink_status: Option<bool>,
    /// Further attributes for Neutron.
    pub value_specs: Vec<KeyValue>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct FixedIp {
    pub subnet: Option<NeutronParam>,
    pub ip_address: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AddressPair {
    pub ip_address: String,
    pub mac_address: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BindingProfile {
    #[serde(rename = "ovsHWOffload")]
    pub ovs_hw_offload: bool,
    #[serde(rename = "trustedVF")]
    pub trusted_vf: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KeyValue {
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RootVolume {
    #[serde(rename = "sizeGiB")]
    pub size_gib: i64,
    #[serde(rename = "type")]
    pub kind: String,
    pub availability_zone: VolumeZone,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BlockDevice {
    pub name: String,
    #[serde(rename = "sizeGiB")]
    pub size_gib: i64,
    pub storage: Storage,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Storage {
    #[serde(rename = "type")]
    pub kind: String,
    pub volume: VolumeStorage,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeStorage {
    #[serde(rename = "type")]
    pub kind: String,
    pub availability_zone: VolumeZone,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct VolumeZone {
    /// `Machine`, or else the name counts.
    pub from: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SchedulerHint {
    name: String,
    value: HintValue,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct HintValue {
    #[serde(rename = "type")]
    kind: String,
    bool: Option<bool>,
    number: Option<i64>,
    string: String,
}
