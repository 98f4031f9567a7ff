//! Questions to AWS and their answers. The answers are also the records of an inventory file.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Filter, Quota, QuotaKind, QuotaUsage};
use crate::facts::questions;
use crate::machine_api::aws::{DistinctLaunch, DryRunReply};

questions! { Aws:
    ImageById(String) -> Image;
    /// Of those that match. One that another account has deprecated is not seen.
    NewestImage(Vec<Filter>) -> Image;
    InstanceTypeNamed(String) -> InstanceType;
    /// Good for suggestions only: neither complete nor particular to the region.
    InstanceTypeNames -> Vec<String>;
    /// The zones that offer an instance type.
    ZonesOffering(String) -> Vec<String>;
    Zones -> Vec<String>;
    Subnets(Vec<Filter>) -> Vec<Subnet>;
    SecurityGroups(Vec<Filter>) -> Vec<SecurityGroup>;
    /// The ids of the groups that a VPC can use: its own, and those associated with it.
    SecurityGroupsForVpc(String) -> Vec<String>;
    /// Whether an instance in the VPC has the group; by their ids, in that order.
    VpcUsesSecurityGroup(String, String) -> bool;
    KeyPairs -> Vec<String>;
    PlacementGroups -> Vec<PlacementGroup>;
    CapacityReservationById(String) -> CapacityReservation;
    InstanceProfileNamed(String) -> ();
    /// By id, alias or ARN.
    KmsKeyById(String) -> KmsKey;
    InstanceById(String) -> Instance;
    /// The provider finds any that is not `classic` as `network`.
    LoadBalancers -> Vec<Balancer>;
    /// Those of every VPC, so that the question need not wait for a subnet's VPC to be known.
    RouteTables -> Vec<RouteTable>;
    DedicatedHosts -> Vec<DedicatedHost>;
    /// Of an instance type.
    SpotPricesOf(String) -> SpotPrices;
    AccountMetadataDefaults -> MetadataDefaults;
    /// Whether every new volume is encrypted, whatever the launch says.
    EbsEncryptionByDefault -> bool;
    /// The KMS key of an encrypted volume that names none.
    DefaultEbsKey -> String;
    /// The state of the account's Allowed AMIs setting: `enabled`, `audit-mode` or `disabled`.
    AllowedImages -> String;
    /// Absent if the account has no applied value.
    UsageOfQuota(Quota) -> QuotaUsage;
    /// How many instances a placement group has in each zone.
    GroupMembers(String) -> BTreeMap<String, i64>;

    /// No review asks this, and no inventory answers it.
    DryRun(Box<DistinctLaunch>) -> DryRunReply;

    // For snapshots, impact reports and the actuator. No rule asks these, and an inventory
    // answers only some.
    /// The user's profile may choose the region.
    RegionName -> String;
    /// Absent if there are more than [`MAX_LISTED_IMAGES`].
    ImagesIn(ImageScope) -> Vec<Image>;
    InstanceTypes -> Vec<InstanceType>;
    /// The zones that offer each instance type.
    Offerings -> BTreeMap<String, Vec<String>>;
    /// By instance type.
    AllSpotPrices -> BTreeMap<String, SpotPrices>;
    CapacityReservations -> Vec<CapacityReservation>;
    InstanceProfiles -> Vec<String>;
    KmsKeys -> Vec<KmsKey>;
    /// By name.
    Quotas(QuotaKind) -> BTreeMap<String, QuotaUsage>;
    KeyPairNameById(String) -> String;
}

/// An account sees every public AMI: hundreds of thousands.
pub const MAX_LISTED_IMAGES: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ImageScope {
    Visible,
    /// An account id, or an alias such as `self`.
    OwnedBy(String),
    /// With the account, by another.
    Shared,
    Matching(Vec<Filter>),
    /// As the provider searches: however many there are, but none that is disabled, or deprecated
    /// by another account.
    Launchable(Vec<Filter>),
}

pub type Tags = BTreeMap<String, String>;

/// By zone: what an hour of Linux costs now, in EC2's own digits.
pub type SpotPrices = BTreeMap<String, String>;

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Image {
    pub id: String,
    pub name: String,
    pub owner: String,
    /// Empty reads as `available`.
    pub state: String,
    pub architecture: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub boot_mode: String,
    pub ena_support: Option<bool>,
    /// `v2.0` if its instances require metadata tokens by default.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub imds_support: String,
    /// What it is billed as, such as `Linux/UNIX`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub platform: String,
    pub root_device_name: String,
    #[serde(rename = "rootSizeGiB")]
    pub root_size_gib: i64,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub root_volume_type: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub root_encrypted: bool,
    pub created_at: Option<Timestamp>,
    pub deprecated_at: Option<Timestamp>,
    /// In EC2's words, such as `enabled-without-cooldown`. Empty reads as `disabled`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub deregistration_protection: String,
    #[serde(skip_serializing_if = "Tags::is_empty")]
    pub tags: Tags,
}

impl Image {
    pub fn is_available(&self) -> bool {
        matches!(self.state.as_str(), "available" | "")
    }

    /// The newest sorts last. The id settles a tie, so that no listing's order matters.
    pub fn age_order(&self) -> (Option<Timestamp>, &str) {
        (self.created_at, &self.id)
    }

    pub fn is_protected(&self) -> bool {
        self.deregistration_protection.starts_with("enabled")
    }

    pub fn suits_architecture_of(&self, kind: &InstanceType) -> bool {
        self.architecture.is_empty()
            || kind.architectures.is_empty()
            || kind.architectures.contains(&self.architecture)
    }

    pub fn suits_boot_modes_of(&self, kind: &InstanceType) -> bool {
        let is_fixed = matches!(self.boot_mode.as_str(), "uefi" | "legacy-bios");
        !is_fixed || kind.boot_modes.is_empty() || kind.boot_modes.contains(&self.boot_mode)
    }

    pub fn suits_network_of(&self, kind: &InstanceType) -> bool {
        !kind.ena_required || self.ena_support != Some(false)
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct InstanceType {
    pub name: String,
    pub vcpus: i64,
    #[serde(rename = "memoryMiB")]
    pub memory_mib: i64,
    pub gpus: i64,
    pub architectures: Vec<String>,
    pub boot_modes: Vec<String>,
    pub ena_required: bool,
    pub efa_supported: Option<bool>,
    pub sev_snp_supported: Option<bool>,
    pub dedicated_hosts_supported: Option<bool>,
    /// Of `cluster`, `partition` and `spread`.
    pub placement_strategies: Option<Vec<String>>,
    /// Of `on-demand`, `spot` and `capacity-block`.
    pub usage_classes: Option<Vec<String>>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Subnet {
    pub id: String,
    pub vpc: String,
    pub zone: String,
    pub cidr: String,
    /// IPv4.
    pub available_addresses: Option<i64>,
    /// Whether an instance gets a public address if its launch does not say.
    pub map_public_ip_on_launch: Option<bool>,
    #[serde(skip_serializing_if = "Tags::is_empty")]
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SecurityGroup {
    pub id: String,
    pub name: String,
    pub vpc: String,
    #[serde(skip_serializing_if = "Tags::is_empty")]
    pub tags: Tags,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PlacementGroup {
    pub name: String,
    pub strategy: String,
    pub partitions: i32,
    /// `rack`, or on an Outpost `host`.
    pub spread_level: Option<String>,
    pub state: Option<String>,
}

impl PlacementGroup {
    pub fn spreads_over_racks(&self) -> bool {
        self.strategy == "spread" && self.spread_level.as_deref() != Some("host")
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CapacityReservation {
    pub id: String,
    pub state: String,
    pub instance_type: String,
    pub zone: String,
    pub total_instances: Option<i64>,
    pub available_instances: Option<i64>,
    /// `default` or `capacity-block`.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub tenancy: Option<String>,
    /// As an AMI's.
    pub platform: Option<String>,
    /// The name of the cluster placement group that it was made in.
    pub placement_group: Option<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct DedicatedHost {
    pub id: String,
    /// Empty reads as `available`.
    pub state: String,
    pub zone: String,
    /// Set if it takes only one type.
    pub instance_type: Option<String>,
    pub instance_family: Option<String>,
    /// Whether it takes launches that name no host.
    pub auto_placement: Option<bool>,
    /// By instance type. The types share the hardware, so the counts do not add up.
    pub capacity: Option<BTreeMap<String, HostCapacity>>,
}

/// A load balancer that exists.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Balancer {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// Not of a classic one.
    pub vpc: Option<String>,
}

/// In instances.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostCapacity {
    pub total: i64,
    pub available: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct RouteTable {
    pub id: String,
    pub vpc: String,
    /// Whether it serves the VPC's subnets that no table lists.
    pub main: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subnets: Vec<String>,
    /// The id of the target of `0.0.0.0/0`. Empty if there is no such route.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub default_route: String,
    /// Whether that target is gone.
    pub blackhole: bool,
}

/// The account's settings for the instance metadata service, in EC2's words. Each is unset where
/// the account has no preference.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MetadataDefaults {
    pub http_endpoint: Option<String>,
    pub http_tokens: Option<String>,
    pub http_tokens_enforced: Option<String>,
    pub instance_metadata_tags: Option<String>,
    /// `account` or `declarative-policy`.
    pub managed_by: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct KmsKey {
    /// The ARN, the id and any aliases.
    pub names: Vec<String>,
    pub state: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Instance {
    pub id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub image: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub instance_type: String,
    /// In an inventory: EC2's name for it, which is `terminated` for an instance that is gone.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub state: String,
    /// In an inventory: why it is in that state.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}
