//! From a providerSpec to the plan that the cluster's release makes of it.

use std::collections::BTreeSet;

use super::Spec;
use crate::openstack::{
    BlockDevice, ImageSource, MetadataEntry, Plan, PlannedVolume, PortNames, text_fields,
};
use crate::text::shortened;
use crate::{Behaviour, ClusterInfo, Field, Kind, Object};

const PROVIDER_TAGS: usize = 2;
/// Of the name that the API server generates for a set's Machine.
const MAX_GENERATED_NAME: usize = 63;

impl Spec {
    /// `object` is the one that has this spec.
    pub fn plan(&self, object: &Object, cluster: &ClusterInfo) -> Plan {
        let (image_path, image) = self.boot_image();
        let devices = self.additional_block_devices.iter().enumerate();
        let devices =
            devices.map(|(at, it)| BlockDevice::at(at, &it.name, &it.storage.kind, it.size_gib));
        let metadata = self.server_metadata.iter().map(|(key, value)| MetadataEntry {
            path: format!("serverMetadata[{}]", shortened(key, 80)).into(),
            key: key.clone(),
            value: value.clone(),
        });
        let root_size = self.boot_volume().map_or(0, |root| root.disk_size);
        Plan {
            image: Field::text(image_path, image),
            image_source: match self.existing_boot_volume(cluster) {
                Some(_) => ImageSource::Volume,
                None => ImageSource::Name,
            },
            flavor: Field::text("flavor", &self.flavor),
            is_flavor_id: false,
            zone: Field::text("availabilityZone", &self.availability_zone),
            key_pair: Field::text("keyName", &self.key_name),
            config_drive: Field::new("configDrive", self.config_drive.unwrap_or_default()),
            boots_with_ignition: true,
            server_group_id: Field::text("serverGroupID", &self.server_group_id),
            server_group_name: Field::text("serverGroupName", &self.server_group_name),
            creates_server_group: true,
            root_volume_gib: Field::new("rootVolume.diskSize", root_size),
            volumes: Field::new("rootVolume", self.volumes(cluster)),
            block_devices: Field::new("additionalBlockDevices", devices.collect()),
            ports: Field::new("networks", self.planned_ports(cluster)),
            port_names: port_names(object, cluster),
            port_tags: self.port_tags(cluster),
            takes_every_match: cluster.has(Behaviour::OpenStackTakesEveryMatch),
            security_groups: self.planned_groups(),
            awaited: BTreeSet::new(),
            floating_ip: Field::text(
                "floatingIP",
                self.wanted_floating_ip(object).unwrap_or_default(),
            ),
            crashes_without_floating_ip: !cluster.has(Behaviour::OpenStackAttachesFloatingIp),
            tags: text_fields("tags", &self.tags).collect(),
            // The provider removes no duplicates, and Nova counts them.
            tag_count: Field::new("tags", self.tags.len() + PROVIDER_TAGS),
            metadata: Field::new("serverMetadata", metadata.collect()),
            infra_id: cluster.infra_id.clone(),
            virtual_ips: cluster.virtual_ips.clone(),
        }
    }

    /// The floating IP, unless the Machine has it already.
    pub fn wanted_floating_ip(&self, object: &Object) -> Option<&str> {
        let (wanted, held) = (self.floating_ip.as_str(), &object.machine_api().status.addresses);
        (!wanted.is_empty() && held.iter().all(|held| held.address != wanted)).then_some(wanted)
    }

    fn volumes(&self, cluster: &ClusterInfo) -> Vec<PlannedVolume> {
        let volume = |name: &str, size_gib, kind, path: &str, own_zone: &str| {
            let inherits_zone = own_zone.is_empty();
            let (mut zone, behaviour) = if inherits_zone {
                let zone = Field::text("availabilityZone", &self.availability_zone);
                (zone, Behaviour::OpenStackVolumeInheritsZone)
            } else {
                let zone = Field::text(format!("{path}.availabilityZone"), own_zone);
                (zone, Behaviour::OpenStackReadsVolumeZone)
            };
            if !cluster.has(behaviour) {
                zone.value.clear();
            }
            let is_root = path == "rootVolume";
            PlannedVolume { name: name.to_owned(), is_root, size_gib, kind, zone, inherits_zone }
        };
        let root = self.boot_volume().filter(|_| self.existing_boot_volume(cluster).is_none());
        let root = root.map(|root| {
            let kind = Field::text("rootVolume.volumeType", &root.volume_type);
            let size = Field::new("rootVolume.diskSize", root.disk_size);
            volume("root", size, kind, "rootVolume", &root.availability_zone)
        });
        let devices = self.additional_block_devices.iter().enumerate();
        let others =
            devices.filter(|(_, it)| it.storage.kind == "Volume").map(|(index, device)| {
                let path = format!("additionalBlockDevices[{index}].storage.volume");
                let storage = &device.storage.volume;
                let kind = Field::text(format!("{path}.type"), &storage.kind);
                let size =
                    Field::new(format!("additionalBlockDevices[{index}].sizeGiB"), device.size_gib);
                volume(&device.name, size, kind, &path, &storage.availability_zone)
            });
        root.into_iter().chain(others).collect()
    }
}

fn port_names(object: &Object, cluster: &ClusterInfo) -> PortNames {
    let name = &object.metadata.name;
    PortNames {
        prefix: (object.kind != Kind::ControlPlaneMachineSet).then(|| object.name().to_owned()),
        are_exact: object.kind == Kind::Machine
            && !name.is_empty()
            && !cluster.has(Behaviour::OpenStackNamesPortsWithoutIndex),
        shortest_machine_name: match object.kind {
            Kind::Machine => name.len(),
            Kind::MachineSet => MAX_GENERATED_NAME.min(name.len() + "-xxxxx".len()),
            _ => "x-xxxxx-0".len(),
        },
        are_numbered: cluster.has(Behaviour::OpenStackNumbersPorts),
    }
}
