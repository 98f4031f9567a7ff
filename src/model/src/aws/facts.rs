//! Questions to AWS and their answers. The answers are also the records of an inventory file.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Filter, LoadBalancer};
use crate::facts::questions;

questions! { Aws:
    ImageById(String) -> Image;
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
    LoadBalancers -> Vec<LoadBalancer>;

    // For snapshots, impact reports and the actuator. No rule asks these, and an inventory
    // answers only some.
    /// The user's profile may choose the region.
    RegionName -> String;
    /// Absent if there are more than [`MAX_LISTED_IMAGES`].
    ImagesIn(ImageScope) -> Vec<Image>;
    InstanceTypes -> Vec<InstanceType>;
    /// The zones that offer each instance type.
    Offerings -> BTreeMap<String, Vec<String>>;
    CapacityReservations -> Vec<CapacityReservation>;
    InstanceProfiles -> Vec<String>;
    KmsKeys -> Vec<KmsKey>;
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
    pub root_device_name: String,
    #[serde(rename = "rootSizeGiB")]
    pub root_size_gib: i64,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub efa_supported: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Subnet {
    pub id: String,
    pub vpc: String,
    pub zone: String,
    pub cidr: String,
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PlacementGroup {
    pub name: String,
    pub strategy: String,
    pub partitions: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct CapacityReservation {
    pub id: String,
    pub state: String,
    pub instance_type: String,
    pub zone: String,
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
