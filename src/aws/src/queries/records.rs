//! The SDK's types as the model's records. What AWS leaves out is empty, which no rule objects to.

use aws_sdk_ec2::types as sdk;
use machineguard_model::aws::{
    CapacityReservation, Image, Instance, InstanceType, KmsKey, PlacementGroup, SecurityGroup,
    Subnet, Tags,
};

pub(crate) fn image(image: sdk::Image) -> Image {
    let root = image
        .block_device_mappings()
        .iter()
        .find(|device| device.device_name == image.root_device_name);
    Image {
        root_size_gib: root.and_then(|root| root.ebs()?.volume_size).map_or(0, i64::from),
        id: text(image.image_id),
        name: text(image.name),
        owner: text(image.owner_id),
        state: text(image.state),
        architecture: text(image.architecture),
        boot_mode: text(image.boot_mode),
        ena_support: image.ena_support,
        root_device_name: text(image.root_device_name),
        created_at: image.creation_date.and_then(|time| time.parse().ok()),
        deprecated_at: image.deprecation_time.and_then(|time| time.parse().ok()),
        deregistration_protection: text(
            image.deregistration_protection.filter(|state| state != "disabled"),
        ),
        tags: tags(image.tags),
    }
}

pub(super) fn instance_type(info: sdk::InstanceTypeInfo) -> InstanceType {
    let gpus = info.gpu_info().into_iter().flat_map(sdk::GpuInfo::gpus);
    let network = info.network_info();
    InstanceType {
        name: text(info.instance_type()),
        vcpus: info.v_cpu_info().and_then(sdk::VCpuInfo::default_v_cpus).map_or(0, i64::from),
        memory_mib: info.memory_info().and_then(sdk::MemoryInfo::size_in_mib).unwrap_or_default(),
        gpus: gpus.filter_map(sdk::GpuDeviceInfo::count).map(i64::from).sum(),
        architectures: info
            .processor_info()
            .map(|processor| texts(processor.supported_architectures()))
            .unwrap_or_default(),
        boot_modes: texts(info.supported_boot_modes()),
        ena_required: network.and_then(sdk::NetworkInfo::ena_support)
            == Some(&sdk::EnaSupport::Required),
        efa_supported: network.and_then(sdk::NetworkInfo::efa_supported),
    }
}

pub(super) fn subnet(subnet: sdk::Subnet) -> Subnet {
    Subnet {
        id: text(subnet.subnet_id),
        vpc: text(subnet.vpc_id),
        zone: text(subnet.availability_zone),
        cidr: text(subnet.cidr_block),
        tags: tags(subnet.tags),
    }
}

pub(super) fn security_group(group: sdk::SecurityGroup) -> SecurityGroup {
    SecurityGroup {
        id: text(group.group_id),
        name: text(group.group_name),
        vpc: text(group.vpc_id),
        tags: tags(group.tags),
    }
}

pub(super) fn placement_group(group: sdk::PlacementGroup) -> PlacementGroup {
    PlacementGroup {
        name: text(group.group_name),
        strategy: text(group.strategy),
        partitions: group.partition_count.unwrap_or_default(),
    }
}

pub(super) fn capacity_reservation(reservation: sdk::CapacityReservation) -> CapacityReservation {
    CapacityReservation {
        id: text(reservation.capacity_reservation_id),
        state: text(reservation.state),
        instance_type: text(reservation.instance_type),
        zone: text(reservation.availability_zone),
    }
}

pub(super) fn instance(instance: sdk::Instance) -> Instance {
    Instance {
        id: text(instance.instance_id),
        image: text(instance.image_id),
        instance_type: text(instance.instance_type),
        ..Instance::default()
    }
}

pub(super) fn kms_key(key: aws_sdk_kms::types::KeyMetadata) -> KmsKey {
    KmsKey { names: key.arn.into_iter().chain([key.key_id]).collect(), state: text(key.key_state) }
}

/// A string, or the wire name of an enum's value, even one that is newer than the SDK.
pub(crate) fn text(value: Option<impl AsRef<str>>) -> String {
    value.map(|value| value.as_ref().to_owned()).unwrap_or_default()
}

fn texts(values: &[impl AsRef<str>]) -> Vec<String> {
    values.iter().map(|value| value.as_ref().to_owned()).collect()
}

pub(crate) fn tags(tags: Option<Vec<sdk::Tag>>) -> Tags {
    tags.into_iter().flatten().map(|tag| (text(tag.key), text(tag.value))).collect()
}
