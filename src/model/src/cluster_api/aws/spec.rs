//! What CAPA reads of an AWSMachine.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Cluster;
use crate::aws::{Filter, Tags};
use crate::cluster_api::{MachineContext, read_at};

/// All that CAPA has when it launches one instance.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub machine: Arc<MachineSpec>,
    pub cluster: Option<Arc<Cluster>>,
    pub context: MachineContext,
}

/// Without what the controller writes back, such as `providerID`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub ami: Ami,
    pub image_lookup_format: String,
    pub image_lookup_org: String,
    #[serde(rename = "imageLookupBaseOS")]
    pub image_lookup_base_os: String,
    pub instance_type: String,
    pub cpu_options: CpuOptions,
    pub instance_metadata_options: Option<MetadataOptions>,
    pub additional_tags: Tags,
    pub iam_instance_profile: String,
    #[serde(rename = "publicIP")]
    pub public_ip: Option<bool>,
    pub elastic_ip_pool: Option<ElasticIpPool>,
    pub additional_security_groups: Vec<Reference>,
    pub subnet: Reference,
    /// By role.
    pub security_group_overrides: BTreeMap<String, String>,
    /// Empty text means no key pair, and stops the fallback to the cluster's.
    pub ssh_key_name: Option<String>,
    pub root_volume: Option<Volume>,
    pub non_root_volumes: Vec<Volume>,
    pub network_interfaces: Vec<String>,
    pub network_interface_type: String,
    #[serde(rename = "assignPrimaryIPv6")]
    pub assign_primary_ipv6: String,
    pub uncompressed_user_data: Option<bool>,
    pub cloud_init: CloudInit,
    pub ignition: Option<Ignition>,
    pub spot_market_options: Option<SpotOptions>,
    pub placement_group_name: String,
    pub placement_group_partition: i32,
    pub tenancy: String,
    pub private_dns_name: Option<PrivateDnsName>,
    pub capacity_reservation_id: String,
    pub capacity_reservation_preference: String,
    pub market_type: String,
    #[serde(rename = "hostID")]
    pub host_id: String,
    pub host_affinity: String,
    pub dynamic_host_allocation: Option<HostAllocation>,
    /// Of a NodePool that boots its release's AMI: that AMI's architecture, in EC2's words.
    #[serde(skip)]
    pub release_architecture: Option<&'static str>,
}

impl MachineSpec {
    pub(crate) fn read(spec: &Value) -> Self {
        read_at(spec, "")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ami {
    /// Even an empty one stops the look-up.
    pub id: Option<String>,
    pub eks_lookup_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub id: String,
    pub filters: Vec<Filter>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub device_name: String,
    pub size: i64,
    #[serde(rename = "type")]
    pub kind: String,
    pub iops: i64,
    pub throughput: i64,
    pub encrypted: Option<bool>,
    pub encryption_key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CpuOptions {
    pub confidential_compute: String,
    pub nested_virtualization: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetadataOptions {
    pub http_endpoint: String,
    pub http_protocol_ipv6: String,
    pub http_put_response_hop_limit: i64,
    pub http_tokens: String,
    pub instance_metadata_tags: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ElasticIpPool {
    pub public_ipv4_pool: String,
    pub public_ipv4_pool_fallback_order: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CloudInit {
    pub insecure_skip_secrets_manager: bool,
    pub secure_secrets_backend: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ignition {
    pub version: String,
    pub storage_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpotOptions {
    pub max_price: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PrivateDnsName {
    #[serde(rename = "enableResourceNameDnsAAAARecord")]
    pub has_aaaa_record: Option<bool>,
    #[serde(rename = "enableResourceNameDnsARecord")]
    pub has_a_record: Option<bool>,
    pub hostname_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HostAllocation {
    pub tags: Tags,
}
