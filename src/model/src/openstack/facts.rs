//! Questions to OpenStack and their answers. The answers are also the records of an inventory file.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Address, ComputeLimits, Filter, HeldAddresses, LoginCheck, NetworkLimits, Pool, ServerGroup,
    VolumeLimits,
};
use crate::SecretRef;
use crate::facts::{Cause, Unknown, questions};
use crate::text::quoted;

questions! { OpenStack:
    /// What the provider's own look-up by name returns.
    ImagesNamed(String) -> Vec<Image>;
    /// The same, for those that have all the tags and, unless it is empty, the name.
    ImagesTagged(String, Vec<String>) -> Vec<Image>;
    /// The image that Nova would take for that id, whether or not a look-up by name lists it.
    ImagesWithId(String) -> Vec<Image>;
    /// Images of that name in any state, including those that the provider's look-up misses.
    AnyImagesNamed(String) -> Vec<Image>;
    /// Every image that the provider could find.
    Images -> Vec<Image>;
    Flavors -> Vec<Flavor>;
    /// An administrator may use a private flavor that `Flavors` lacks.
    FlavorById(String) -> Flavor;
    /// Available ones only.
    ComputeZones -> Vec<String>;
    VolumeZones -> Vec<String>;
    VolumeTypes -> Vec<VolumeType>;
    /// The project's, or else the cloud's.
    DefaultVolumeType -> VolumeType;
    KeyPairs -> Vec<String>;
    ServerGroups -> Vec<Named>;
    Networks(Filter) -> Vec<NeutronResource>;
    Subnets(Filter) -> Vec<NeutronResource>;
    /// Within the caller's project, unless the filter has an id or a project.
    SecurityGroups(Filter) -> Vec<NeutronResource>;
    /// The visible ports that have the address, on the network with that id.
    Ports(String, Address) -> Vec<Port>;
    /// The addresses of the visible floating IPs.
    FloatingIps -> Vec<String>;
    /// The aliases of Neutron's extensions.
    NetworkExtensions -> Vec<String>;
    /// Whether the caller has the admin role.
    IsAdmin -> bool;
    /// It is about a Secret and not about the cloud, so no inventory records it.
    StockLogin -> LoginCheck;
    ProjectId -> String;
    ComputeQuota -> ComputeLimits;
    VolumeQuota -> VolumeLimits;
    /// By the type's name. A type without a limit is left out.
    VolumeTypeQuotas -> BTreeMap<String, VolumeLimits>;
    /// The GiB that one volume may have. Negative without a limit.
    VolumeSizeLimit -> i64;
    NetworkQuota -> NetworkLimits;
    /// As `ServerGroups`, with what changes whenever a Machine comes or goes.
    ServerGroupUsage -> Vec<ServerGroup>;
    /// The unified limits of Placement's resource classes, such as `DISK_GB`.
    ClassLimits -> BTreeMap<String, i64>;
    /// What the project uses of each resource class.
    ClassUsage -> BTreeMap<String, i64>;
    /// On the network with that id, or on every network.
    AddressesInUse(Option<String>) -> HeldAddresses;
    ServerById(String) -> Server;

    // For snapshots and impact reports. No rule asks these, and no inventory answers them.
    CurrentProject -> Named;
    /// Including those that the provider's look-up misses.
    AnyImages -> Vec<Image>;
    /// Including those of other projects.
    AnySecurityGroups -> Vec<NeutronResource>;
    AnyPorts -> Vec<Port>;
}

/// The answer to every question, where a Secret's clouds.yaml lacks the cloud.
pub fn no_such_cloud(secret: &SecretRef, cloud: &str) -> Unknown {
    let detail = format!("the clouds.yaml of Secret {secret} has no cloud {}", quoted(cloud));
    Unknown::new(Cause::NoCredentials, detail)
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Image {
    pub name: String,
    pub id: String,
    /// Empty reads as `active`.
    pub status: String,
    pub owner: String,
    /// Why a look-up by name does not return the image.
    pub unlisted: Option<Unlisted>,
    #[serde(rename = "minDiskGiB")]
    pub min_disk_gib: i64,
    #[serde(rename = "minRamMiB")]
    pub min_ram_mib: i64,
    pub size_bytes: i64,
    /// Of the disk that it holds. Glance knows that from Victoria, for the images that it stored.
    pub virtual_size_bytes: Option<i64>,
    /// Its `cinder_img_volume_type`: the type of a volume that is made from it and names none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub volume_type: String,
    pub created_at: Option<Timestamp>,
    /// Whether Glance refuses to delete it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub protected: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
}

impl Image {
    pub fn is_active(&self) -> bool {
        matches!(self.status.as_str(), "active" | "")
    }

    pub fn has_tags(&self, tags: &[String]) -> bool {
        tags.iter().all(|tag| self.tags.iter().any(|own| super::same_name(own, tag)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Unlisted {
    Hidden,
    /// Another project's community image.
    Community,
    /// Shared with the project, which has not accepted it.
    Unaccepted,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Flavor {
    pub name: String,
    pub id: String,
    pub vcpus: i64,
    #[serde(rename = "ramMiB")]
    pub ram_mib: i64,
    #[serde(rename = "diskGiB")]
    pub disk_gib: i64,
    #[serde(rename = "ephemeralGiB")]
    pub ephemeral_gib: i64,
    #[serde(rename = "swapMiB", skip_serializing_if = "is_zero")]
    pub swap_mib: i64,
    /// The resource classes that its extra specs ask for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub resources: BTreeMap<String, i64>,
    pub gpus: i64,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub architecture: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Named {
    pub name: String,
    pub id: String,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VolumeType {
    pub name: String,
    pub id: String,
    /// Its `RESKEY:availability_zones`. `None` if it has none, or Cinder does not show them.
    pub zones: Option<Vec<String>>,
}

impl VolumeType {
    pub fn is_called(&self, name_or_id: &str) -> bool {
        self.id == name_or_id || super::same_name(&self.name, name_or_id)
    }
}

/// A network, subnet or security group. The fields from `network_id` on are a subnet's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct NeutronResource {
    pub name: String,
    pub id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    pub project_id: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// A network's default for its ports. `None` where Neutron or the inventory does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port_security: Option<bool>,
    /// Whether a network is shared with the caller's project, or with all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<bool>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub network_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cidr: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub ip_version: i64,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub gateway_ip: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub ipv6_address_mode: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub ipv6_ra_mode: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation_pools: Option<Vec<Pool>>,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

impl NeutronResource {
    /// An inventory may give only one of the two attributes.
    pub fn is_ipv6(&self) -> bool {
        self.ip_version == 6 || self.cidr.contains(':')
    }

    /// Whether a subnet derives its addresses from MAC addresses.
    pub fn derives_addresses(&self) -> bool {
        [&self.ipv6_address_mode, &self.ipv6_ra_mode]
            .iter()
            .any(|mode| matches!(mode.as_str(), "slaac" | "dhcpv6-stateless"))
    }

    /// A text attribute by its name in Neutron's API.
    pub(super) fn attribute(&self, key: &str) -> Option<&str> {
        Some(match key {
            "id" => &self.id,
            "name" => &self.name,
            "description" => &self.description,
            "project_id" => &self.project_id,
            "network_id" => &self.network_id,
            "cidr" => &self.cidr,
            "gateway_ip" => &self.gateway_ip,
            "ipv6_address_mode" => &self.ipv6_address_mode,
            "ipv6_ra_mode" => &self.ipv6_ra_mode,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Port {
    pub name: String,
    pub id: String,
    pub network_id: String,
    pub mac_address: String,
    /// Its fixed IPs.
    pub addresses: Vec<String>,
    /// Such as `compute:nova` or `network:router_interface`. Empty if it is not attached.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub device_owner: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
}

impl Ports {
    pub fn matches(&self, port: &Port) -> bool {
        let Self(network_id, wanted) = self;
        port.network_id == *network_id
            && match wanted {
                Address::Ip(ip) => port.addresses.iter().any(|held| held.parse() == Ok(*ip)),
                Address::Mac(mac) => super::Mac::parse(&port.mac_address) == Some(*mac),
            }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Server {
    pub id: String,
    /// The flavor's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub flavor: String,
    /// Of the server or of its root volume.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub image_id: String,
    /// In an inventory: Nova's name for it, which is `DELETED` for a server that is gone.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// In an inventory: why it has that status.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}
