//! The server, ports and volumes that a provider would ask OpenStack for.

use std::collections::BTreeSet;

use super::Filter;
use crate::{Field, FieldPath};

#[derive(Clone, Debug)]
pub struct Plan {
    /// As the user wrote it. `image_source` says what it means.
    pub image: Field,
    pub image_source: ImageSource,
    pub flavor: Field,
    /// Or else it is a name.
    pub is_flavor_id: bool,
    pub zone: Field,
    pub key_pair: Field,
    pub config_drive: Field<bool>,
    pub boots_with_ignition: bool,
    pub server_group_id: Field,
    pub server_group_name: Field,
    /// Whether, without an id, a group of that name is created if there is none.
    pub creates_server_group: bool,
    /// The server boots from a volume if this is positive.
    pub root_volume_gib: Field<i64>,
    pub volumes: Field<Vec<PlannedVolume>>,
    /// Beside the root device.
    pub block_devices: Field<Vec<BlockDevice>>,
    /// In the order in which they are created, which also numbers them.
    pub ports: Field<Vec<PlannedPort>>,
    pub port_names: PortNames,
    pub port_tags: Vec<Field>,
    /// Whether a filter that matches several networks or subnets gets a port on each.
    pub takes_every_match: bool,
    pub security_groups: Vec<Field<Filter>>,
    /// The paths of the networks, subnets and groups that the cluster may have yet to get.
    pub awaited: BTreeSet<FieldPath>,
    /// Unless the Machine has it already.
    pub floating_ip: Field,
    pub crashes_without_floating_ip: bool,
    pub tags: Vec<Field>,
    /// With the provider's.
    pub tag_count: Field<usize>,
    pub metadata: Field<Vec<MetadataEntry>>,
    /// With `virtual_ips`, what tells the subnet that the cluster was installed on.
    pub infra_id: Option<String>,
    pub virtual_ips: Vec<String>,
}

impl Plan {
    pub fn boots_from_volume(&self) -> bool {
        self.root_volume_gib.value > 0
    }

    /// Whether the look-up at `path` may find nothing now, and succeed at the launch.
    pub fn awaits(&self, path: &str) -> bool {
        self.awaited.contains(path)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImageSource {
    Name,
    Id,
    /// The image that has all the tags and, unless it is empty, the name.
    Tagged {
        name: String,
        tags: Vec<String>,
    },
    /// The id of a volume, which boots in place of an image.
    Volume,
    /// Another controller provides it. The text says which.
    NotKnowable(&'static str),
}

#[derive(Clone, Debug)]
pub struct MetadataEntry {
    pub path: FieldPath,
    pub key: String,
    pub value: String,
}

/// Each of `texts`, at its index in `list`.
pub(crate) fn text_fields(
    list: impl std::fmt::Display,
    texts: &[String],
) -> impl Iterator<Item = Field> {
    texts.iter().enumerate().map(move |(index, text)| Field::text(format!("{list}[{index}]"), text))
}

/// A volume that Cinder would create.
#[derive(Clone, Debug)]
pub struct PlannedVolume {
    /// `root`, or the block device's name.
    pub name: String,
    /// Whether it is made from the boot image.
    pub is_root: bool,
    pub size_gib: Field<i64>,
    pub kind: Field,
    pub zone: Field,
    /// Whether the zone is only the server's.
    pub inherits_zone: bool,
}

#[derive(Clone, Debug)]
pub struct BlockDevice {
    pub name: Field,
    /// `Local` or `Volume`.
    pub storage: Field,
    pub size_gib: Field<i64>,
}

impl BlockDevice {
    /// Every API writes it alike.
    pub(crate) fn at(index: usize, name: &str, storage: &str, size_gib: i64) -> Self {
        let path = |key| format!("additionalBlockDevices[{index}].{key}");
        Self {
            name: Field::text(path("name"), name),
            storage: Field::text(path("storage.type"), storage),
            size_gib: Field::new(path("sizeGiB"), size_gib),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct PlannedPort {
    pub path: FieldPath,
    /// Whether the user described this very port, and not only its network.
    pub is_explicit: bool,
    /// Without one, the network is that of the fixed IPs' subnets.
    pub network: Option<Field<Filter>>,
    /// Whether it has no network only because that of its cluster is not known yet.
    pub awaits_network: bool,
    pub fixed_ips: Vec<FixedIp>,
    pub name_suffix: Field,
    pub description: Field,
    pub mac_address: Field,
    pub admin_state_up: Option<bool>,
    pub vnic_type: Field,
    pub has_device_profile: bool,
    pub host_id: Field,
    pub has_profile: Field<bool>,
    pub is_offloaded: bool,
    pub is_trusted: bool,
    pub port_security: Field<Option<bool>>,
    /// Whether `port_security` is part of the port's creation.
    pub is_created_with_port_security: bool,
    /// In place of the Machine's, unless it `adds_machine_groups`.
    pub security_groups: Vec<Field<Filter>>,
    /// Whether it is certain to get the Machine's groups if it has none.
    pub inherits_groups: bool,
    pub adds_machine_groups: bool,
    /// Whether groups of its own are an error without port security, and not merely left out.
    pub refuses_unsent_groups: bool,
    pub address_pairs: Field<Vec<AddressPair>>,
    /// Whether its pairs are the cluster's virtual IPs.
    pub takes_virtual_ips: bool,
    pub trunk: Field<bool>,
    pub tags: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct FixedIp {
    pub subnet: Field<Filter>,
    /// Whether it names no subnet, and leaves the choice to Neutron.
    pub takes_any_subnet: bool,
    pub address: Field,
}

#[derive(Clone, Debug)]
pub struct AddressPair {
    pub ip: Field,
    pub mac: Field,
}

impl PlannedPort {
    /// What follows the Machine's name in that of the port at `index`.
    pub fn suffix_at(&self, index: usize) -> String {
        if self.name_suffix.is_set() { self.name_suffix.value.clone() } else { index.to_string() }
    }

    pub fn chosen_addresses(&self) -> impl Iterator<Item = &Field> {
        let ips = self.fixed_ips.iter().map(|fixed| &fixed.address);
        [&self.mac_address].into_iter().chain(ips).filter(|address| address.is_set())
    }

    pub fn sent_groups(&self) -> &[Field<Filter>] {
        if self.is_unsecured() { &[] } else { &self.security_groups }
    }

    pub fn sent_pairs(&self) -> &[AddressPair] {
        if self.is_unsecured() { &[] } else { &self.address_pairs.value }
    }

    pub fn takes_machine_groups(&self) -> bool {
        !self.is_unsecured() && (self.adds_machine_groups || self.security_groups.is_empty())
    }

    pub fn is_unsecured(&self) -> bool {
        self.port_security.value == Some(false)
    }
}

/// What is known of the ports' names, which start with their Machine's.
#[derive(Clone, Debug)]
pub struct PortNames {
    /// The Machine's name, or how it starts. `None` if not even that is known.
    pub prefix: Option<String>,
    /// Whether a port's name is exactly `<prefix>-<suffix>`.
    pub are_exact: bool,
    pub shortest_machine_name: usize,
    /// Whether a port without a suffix gets its index, and a long name is not cut.
    pub are_numbered: bool,
}
