//! `OpenstackProviderSpec`. Fields that are not public are those that the provider ignores.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::machine_api::launch::{CloudSpec, Overlay};
use crate::openstack::Filter;
use crate::{Account, Behaviour, ClusterInfo, Platform, ProviderSpec, SecretRef};

pub const DEFAULT_CLOUD_NAME: &str = "openstack";
pub const DEFAULT_CREDENTIALS: &str = "openstack-cloud-credentials";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing)]
    metadata: IgnoredAny,
    pub clouds_secret: Option<SecretRef>,
    pub user_data_secret: Option<SecretRef>,
    pub cloud_name: String,
    pub flavor: String,
    pub image: String,
    pub key_name: String,
    pub availability_zone: String,
    pub trunk: bool,
    pub tags: Vec<String>,
    pub server_metadata: BTreeMap<String, String>,
    pub config_drive: Option<bool>,
    #[serde(rename = "serverGroupID")]
    pub server_group_id: String,
    pub server_group_name: String,
    #[serde(rename = "floatingIP")]
    pub floating_ip: String,
    ssh_user_name: String,
    primary_subnet: String,
    pub security_groups: Vec<SecurityGroupParam>,
    pub networks: Vec<NetworkParam>,
    pub ports: Vec<PortParam>,
    pub root_volume: Option<RootVolume>,
    pub additional_block_devices: Vec<BlockDevice>,
}

/// Declares a filter with the members that all three filters share, then its own.
macro_rules! filter_param {
    ($name:ident { $($own:tt)* }) => {
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name {
            pub id: String,
            pub name: String,
            description: String,
            tenant_id: String,
            project_id: String,
            tags: String,
            tags_any: String,
            not_tags: String,
            not_tags_any: String,
            limit: i64,
            marker: String,
            sort_key: String,
            sort_dir: String,
            $($own)*
        }

        impl $name {
            /// The members that page a listing, and whether each is set.
            pub(super) fn paging(&self) -> [(&'static str, bool); 4] {
                [
                    ("filter.limit", self.limit != 0),
                    ("filter.marker", !self.marker.is_empty()),
                    ("filter.sortKey", !self.sort_key.is_empty()),
                    ("filter.sortDir", !self.sort_dir.is_empty()),
                ]
            }

            /// The shared members that the provider sends, but for id and name.
            pub(super) fn shared_query(&self) -> Filter {
                let project = if self.project_id.is_empty() { &self.tenant_id } else { &self.project_id };
                Filter::default()
                    .with("description", &self.description)
                    .with("project_id", project)
                    .with("tags", &self.tags)
                    .with("tags-any", &self.tags_any)
                    .with("not-tags", &self.not_tags)
                    .with("not-tags-any", &self.not_tags_any)
            }
        }
    };
}

filter_param!(SecurityGroupFilter {});
filter_param!(NetworkFilter {
    pub(super) status: String,
    pub(super) admin_state_up: Option<bool>,
    pub(super) shared: Option<bool>,
});
filter_param!(SubnetFilter {
    pub ip_version: i64,
    #[serde(rename = "gateway_ip")]
    pub gateway_ip: String,
    pub cidr: String,
    pub ipv6_address_mode: String,
    pub ipv6_ra_mode: String,
    pub(super) network_id: String,
    pub(super) subnetpool_id: String,
    pub(super) enable_dhcp: Option<bool>,
});

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SecurityGroupParam {
    pub uuid: String,
    pub name: String,
    pub filter: SecurityGroupFilter,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkParam {
    pub uuid: String,
    pub(super) fixed_ip: String,
    pub filter: NetworkFilter,
    pub subnets: Vec<SubnetParam>,
    pub no_allowed_address_pairs: bool,
    pub port_tags: Vec<String>,
    pub vnic_type: String,
    pub profile: BTreeMap<String, String>,
    pub port_security: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubnetParam {
    pub uuid: String,
    pub filter: SubnetFilter,
    pub port_tags: Vec<String>,
    pub(super) port_security: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PortParam {
    #[serde(rename = "networkID")]
    pub network_id: String,
    pub name_suffix: String,
    pub description: String,
    pub admin_state_up: Option<bool>,
    pub mac_address: String,
    #[serde(rename = "fixedIPs")]
    pub fixed_ips: Vec<FixedIp>,
    pub security_groups: Vec<String>,
    pub allowed_address_pairs: Vec<AddressPair>,
    pub tags: Vec<String>,
    pub vnic_type: String,
    pub profile: BTreeMap<String, String>,
    pub port_security: Option<bool>,
    pub trunk: Option<bool>,
    #[serde(rename = "tenantID")]
    pub(super) tenant_id: String,
    #[serde(rename = "projectID")]
    pub(super) project_id: String,
    #[serde(rename = "hostID")]
    pub(super) host_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FixedIp {
    #[serde(rename = "subnetID")]
    pub subnet_id: String,
    pub ip_address: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AddressPair {
    pub ip_address: String,
    pub mac_address: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RootVolume {
    /// An image name, despite the key; but see [`Spec::existing_boot_volume`].
    #[serde(rename = "sourceUUID")]
    pub source: String,
    pub volume_type: String,
    pub disk_size: i64,
    pub availability_zone: String,
    source_type: String,
    device_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BlockDevice {
    pub name: String,
    #[serde(rename = "sizeGiB")]
    pub size_gib: i64,
    pub storage: Storage,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Storage {
    #[serde(rename = "type")]
    pub kind: String,
    pub volume: VolumeStorage,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeStorage {
    #[serde(rename = "type")]
    pub kind: String,
    pub availability_zone: String,
}

impl Spec {
    /// The name of the image that boots, and its field. Any `rootVolume` makes `image` irrelevant.
    pub fn boot_image(&self) -> (&'static str, &str) {
        match &self.root_volume {
            Some(volume) => ("rootVolume.sourceUUID", &volume.source),
            None => ("image", &self.image),
        }
    }

    /// The root volume, if one would be created.
    pub fn boot_volume(&self) -> Option<&RootVolume> {
        self.root_volume.as_ref().filter(|volume| volume.disk_size > 0)
    }

    pub fn creates_volumes(&self) -> bool {
        let mut devices = self.additional_block_devices.iter();
        self.boot_volume().is_some() || devices.any(|device| device.storage.kind == "Volume")
    }

    /// The id of the volume that the server boots from, where the provider makes none.
    pub fn existing_boot_volume(&self, cluster: &ClusterInfo) -> Option<&str> {
        let volume = self.boot_volume().filter(|volume| volume.source_type != "image")?;
        cluster.has(Behaviour::OpenStackReadsSourceType).then_some(volume.source.as_str())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct FailureDomain {
    availability_zone: String,
    root_volume: RootVolume,
}

impl CloudSpec for Spec {
    type FailureDomain = FailureDomain;

    fn lay_over(&mut self, domain: &FailureDomain, index: usize) -> Overlay {
        let mut overlay = Overlay::new();
        let mut lay = |field: &'static str, target: &mut String, value: &String| {
            if !value.is_empty() {
                target.clone_from(value);
                overlay.push((field, format!("openstack[{index}].{field}")));
            }
        };
        lay("availabilityZone", &mut self.availability_zone, &domain.availability_zone);
        if let Some(volume) = &mut self.root_volume {
            lay(
                "rootVolume.availabilityZone",
                &mut volume.availability_zone,
                &domain.root_volume.availability_zone,
            );
            lay("rootVolume.volumeType", &mut volume.volume_type, &domain.root_volume.volume_type);
        }
        overlay
    }

    fn account(&self, namespace: &str) -> Account {
        let secret = self.clouds_secret.as_ref().unwrap_or(&SecretRef::default()).or_in(namespace);
        Account::new(Platform::OpenStack, secret, self.cloud_name.clone())
    }

    fn user_data(&self, namespace: &str) -> Option<SecretRef> {
        self.user_data_secret.as_ref().map(|secret| secret.or_in(namespace))
    }

    fn into_provider_spec(self) -> ProviderSpec {
        ProviderSpec::OpenStack(Box::new(self))
    }
}
