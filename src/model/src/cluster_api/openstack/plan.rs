//! From an OpenStackMachine and its cluster to the plan that CAPO makes of them.

use std::collections::HashSet;

use super::Spec;
use super::spec::VolumeZone;
use crate::openstack::{
    BlockDevice, ImageSource, MetadataEntry, Plan, PlannedVolume, PortNames, text_fields,
};
use crate::{Field, FieldPath};

const FROM_ORC: &str = "the OpenStack Resource Controller provides the image";

impl Spec {
    pub fn plan(&self) -> Plan {
        let machine = &*self.machine;
        let (image, image_source) = self.image();
        let (ports, tags) = (self.ports(), self.tags());
        let security_groups = self.machine_groups(&ports);
        let port_tags = machine.ports.iter().enumerate();
        let port_tags =
            port_tags.flat_map(|(index, it)| text_fields(format!("ports[{index}].tags"), &it.tags));
        let root_size = machine.root_volume.as_ref().map_or(0, |root| root.size_gib);
        let group = &machine.server_group;
        let group_name = if group.id.is_empty() { &*group.filter.name } else { "" };
        Plan {
            image,
            image_source,
            flavor: self.flavor(),
            is_flavor_id: !machine.flavor.id.is_empty(),
            zone: Field::text("failureDomain", self.checked_zone()),
            key_pair: Field::text("sshKeyName", &machine.ssh_key_name),
            config_drive: Field::new("configDrive", machine.config_drive),
            // The bootstrap provider chooses, and cloud-init can do with IPv6.
            boots_with_ignition: false,
            server_group_id: Field::text("serverGroup.id", &group.id),
            server_group_name: Field::text("serverGroup.filter.name", group_name),
            creates_server_group: false,
            root_volume_gib: Field::new("rootVolume.sizeGiB", root_size),
            volumes: self.volumes(),
            block_devices: Field::new("additionalBlockDevices", self.block_devices()),
            awaited: self.awaited(&ports, &security_groups),
            ports: Field::new("ports", ports),
            port_names: self.port_names(),
            port_tags: port_tags.collect(),
            takes_every_match: false,
            security_groups,
            floating_ip: Field::default(),
            crashes_without_floating_ip: false,
            tag_count: Field::new("tags", tags.len()),
            tags,
            metadata: Field::new("serverMetadata", self.metadata()),
            infra_id: None,
            virtual_ips: Vec::new(),
        }
    }

    fn image(&self) -> (Field, ImageSource) {
        let image = &self.machine.image;
        let (name, tags) = (&image.filter.name, &image.filter.tags);
        if !image.id.is_empty() {
            (Field::text("image.id", &image.id), ImageSource::Id)
        } else if !tags.is_empty() {
            let shown =
                if name.is_empty() { format!("tags={}", tags.join(",")) } else { name.clone() };
            let source = ImageSource::Tagged { name: name.clone(), tags: tags.clone() };
            (Field::new("image.filter", shown), source)
        } else if !name.is_empty() {
            (Field::text("image.filter.name", name), ImageSource::Name)
        } else {
            let object = Field::text("image.imageRef.name", &image.image_ref.name);
            (object, ImageSource::NotKnowable(FROM_ORC))
        }
    }

    fn flavor(&self) -> Field {
        let flavor = &self.machine.flavor;
        match (flavor.id.is_empty(), self.machine.is_v1beta1) {
            (false, true) => Field::text("flavorID", &flavor.id),
            (false, false) => Field::text("flavor.id", &flavor.id),
            (true, true) => Field::text("flavor", &flavor.filter.name),
            (true, false) => Field::text("flavor.filter.name", &flavor.filter.name),
        }
    }

    /// Nova does not check the zone of `zone:host`, which an administrator may give.
    fn checked_zone(&self) -> &str {
        let zone = &self.context.failure_domain;
        if zone.contains(':') { "" } else { zone }
    }

    /// The machine's and the cluster's, each once.
    fn tags(&self) -> Vec<Field> {
        let inherited =
            self.cluster.iter().flat_map(|it| text_fields("cluster.spec.tags", &it.tags));
        let mut seen = HashSet::new();
        (text_fields("tags", &self.machine.tags).chain(inherited))
            .filter(|tag| seen.insert(tag.value.clone()))
            .collect()
    }

    fn metadata(&self) -> Vec<MetadataEntry> {
        let entries = self.machine.server_metadata.iter().enumerate();
        let entries = entries.map(|(index, entry)| MetadataEntry {
            path: format!("serverMetadata[{index}]").into(),
            key: entry.key.clone(),
            value: entry.value.clone(),
        });
        entries.collect()
    }

    fn block_devices(&self) -> Vec<BlockDevice> {
        let devices = self.machine.additional_block_devices.iter().enumerate();
        devices
            .map(|(at, it)| BlockDevice::at(at, &it.name, &it.storage.kind, it.size_gib))
            .collect()
    }

    fn volumes(&self) -> Field<Vec<PlannedVolume>> {
        let volume = |name: &str, size_gib, path: &str, kind: &str, zone: &VolumeZone| {
            let inherits_zone = zone.from == "Machine";
            let (key, zone) = if inherits_zone {
                ("from", &self.context.failure_domain)
            } else {
                ("name", &zone.name)
            };
            PlannedVolume {
                name: name.to_owned(),
                is_root: path == "rootVolume",
                size_gib,
                kind: Field::text(format!("{path}.type"), kind),
                zone: Field::text(format!("{path}.availabilityZone.{key}"), zone),
                inherits_zone,
            }
        };
        let root = self.machine.root_volume.as_ref().filter(|root| root.size_gib > 0).map(|root| {
            let size = Field::new("rootVolume.sizeGiB", root.size_gib);
            volume("root", size, "rootVolume", &root.kind, &root.availability_zone)
        });
        let devices = self.machine.additional_block_devices.iter().enumerate();
        let others =
            devices.filter(|(_, it)| it.storage.kind == "Volume").map(|(index, device)| {
                let (path, storage) =
                    (format!("additionalBlockDevices[{index}]"), &device.storage.volume);
                let size = Field::new(format!("{path}.sizeGiB"), device.size_gib);
                let path = format!("{path}.storage.volume");
                volume(&device.name, size, &path, &storage.kind, &storage.availability_zone)
            });
        let path =
            FieldPath::from(if root.is_some() { "rootVolume" } else { "additionalBlockDevices" });
        Field::new(path, root.into_iter().chain(others).collect())
    }

    fn port_names(&self) -> PortNames {
        let name = &self.context.machine_name;
        PortNames {
            // A set may name its machines by any pattern.
            prefix: (!name.is_empty()).then(|| name.clone()),
            are_exact: true,
            shortest_machine_name: name.len().max(1),
            are_numbered: true,
        }
    }
}
