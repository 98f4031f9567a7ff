//! The RunInstances request that the stock provider would send for a spec.

mod dry_run;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use aws_sdk_ec2::operation::run_instances::RunInstancesInput;
use aws_sdk_ec2::operation::run_instances::builders::RunInstancesInputBuilder;
use aws_sdk_ec2::types::{self as sdk, MarketType, ResourceType};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use machineguard_cloud::CreateError;
use machineguard_model::aws::{IpFamily, Resolved, Tags};
use machineguard_model::machine_api::aws::{Ebs, HostPlacement, MARKET_TYPES, Spec, TENANCIES};
use machineguard_model::text::quoted;
use machineguard_model::{ClusterInfo, Kind};

pub(super) use self::dry_run::DryRunRequest;
use super::owner::Owner;

pub(super) fn run_instances(
    owner: &Owner<'_>,
    spec: &Spec,
    cluster: &ClusterInfo,
    resolved: &Resolved,
    needs_carrier: bool,
    user_data: &[u8],
) -> Result<RunInstancesInputBuilder, CreateError> {
    let tags = owner.tags(spec, cluster);
    Ok(of_any_machine(spec, &tags, cluster.ip_family, resolved, needs_carrier)?
        .client_token(&owner.client_token)
        .set_user_data(given(&BASE64_STANDARD.encode(user_data))))
}

fn of_any_machine(
    spec: &Spec,
    tags: &Tags,
    family: IpFamily,
    resolved: &Resolved,
    needs_carrier: bool,
) -> Result<RunInstancesInputBuilder, CreateError> {
    let tags = sdk_tags(tags);
    let tagging = |resource| {
        sdk::TagSpecification::builder()
            .resource_type(resource)
            .set_tags(Some(tags.clone()))
            .build()
    };
    let profile = given(spec.instance_profile())
        .map(|name: String| sdk::IamInstanceProfileSpecification::builder().name(name).build());
    let dual_stack = family != IpFamily::Ipv4;
    let instance_type: sdk::InstanceType =
        given(&spec.instance_type).ok_or_else(|| invalid("instanceType", "is empty"))?;
    Ok(RunInstancesInput::builder()
        .min_count(1)
        .max_count(1)
        .image_id(&resolved.image)
        .instance_type(instance_type)
        .set_key_name(given(&spec.key_name))
        .set_iam_instance_profile(profile)
        .tag_specifications(tagging(ResourceType::Instance))
        .tag_specifications(tagging(ResourceType::Volume))
        .network_interfaces(interface(spec, family, resolved, needs_carrier)?)
        .set_block_device_mappings(unless(Vec::new(), volumes(spec, &resolved.root_device)?))
        .set_placement(unless(sdk::Placement::builder().build(), placement(spec)?))
        .set_instance_market_options(market(spec)?)
        .set_capacity_reservation_specification(reservation(spec))
        .set_metadata_options(metadata_service(spec, dual_stack)?)
        .set_private_dns_name_options(dual_stack.then(dual_stack_names))
        .set_cpu_options(cpu(spec)?))
}

pub(super) fn sdk_tags(tags: &Tags) -> Vec<sdk::Tag> {
    tags.iter().map(|(key, value)| sdk::Tag::builder().key(key).value(value).build()).collect()
}

/// `field` is relative to the providerSpec.
pub(super) fn invalid(field: &str, fault: impl Display) -> CreateError {
    CreateError::Invalid(format!("{}: {fault}", Kind::Machine.provider_field(field)))
}

fn interface(
    spec: &Spec,
    family: IpFamily,
    resolved: &Resolved,
    needs_carrier: bool,
) -> Result<sdk::InstanceNetworkInterfaceSpecification, CreateError> {
    let kinds = [("ENA", "interface"), ("EFA", "efa")];
    let mut interface = sdk::InstanceNetworkInterfaceSpecification::builder()
        .device_index(narrow("deviceIndex", spec.device_index)?)
        .subnet_id(&resolved.subnet)
        .set_groups(Some(resolved.security_groups.clone()))
        .set_interface_type(choice("networkInterfaceType", &spec.network_interface_type, &kinds)?)
        .delete_on_termination(true);
    if family == IpFamily::DualStackIpv6Primary {
        // IPv6 target groups take only an instance with a primary IPv6 address.
        interface = interface.primary_ipv6(true).ipv6_address_count(1);
    }
    Ok(if needs_carrier {
        interface.set_associate_carrier_ip_address(spec.public_ip).build()
    } else {
        interface.set_associate_public_ip_address(spec.public_ip).build()
    })
}

fn volumes(spec: &Spec, root_device: &str) -> Result<Vec<sdk::BlockDeviceMapping>, CreateError> {
    let mut root = Some(root_device.to_owned());
    let mut mappings = Vec::new();
    for (index, device, ebs) in spec.volumes() {
        let field = format!("blockDevices[{index}]");
        let name = given(&device.device_name).or_else(|| root.take());
        let name = name.ok_or_else(|| invalid(&field, "only the root device may have no name"))?;
        let mapping = sdk::BlockDeviceMapping::builder().device_name(name);
        mappings.push(mapping.ebs(volume(&field, ebs)?).build());
    }
    Ok(mappings)
}

fn volume(field: &str, ebs: &Ebs) -> Result<sdk::EbsBlockDevice, CreateError> {
    let size = narrow(&format!("{field}.ebs.volumeSize"), ebs.volume_size)?;
    let iops = narrow(&format!("{field}.ebs.iops"), ebs.iops)?;
    // The installer writes zeroes, which EC2 would refuse.
    let for_types = |types: &[&str], value: i32| {
        (value > 0 && types.contains(&ebs.volume_type.as_str())).then_some(value)
    };
    Ok(sdk::EbsBlockDevice::builder()
        .set_volume_size(unless(0, size))
        .set_volume_type(given(&ebs.volume_type))
        .set_iops(for_types(&["io1", "io2", "gp3"], iops))
        .set_throughput(for_types(&["gp3"], ebs.throughput_mib))
        .set_encrypted(ebs.encrypted)
        .set_kms_key_id(ebs.kms_key().map(|(_, key)| key.to_owned()))
        .delete_on_termination(true)
        .build())
}

fn placement(spec: &Spec) -> Result<sdk::Placement, CreateError> {
    let tenancies = TENANCIES.map(|tenancy| (tenancy, tenancy));
    let tenancy = choice("placement.tenancy", &spec.placement.tenancy, &tenancies)?;
    if let Some(host) = &spec.placement.host {
        return on_host(host, tenancy.is_some());
    }
    let zone = given(&spec.placement.availability_zone).filter(|_| spec.subnet.id.is_empty());
    let group = given(&spec.placement_group_name);
    Ok(sdk::Placement::builder()
        .set_availability_zone(zone)
        .set_partition_number(spec.placement_group_partition.filter(|_| group.is_some()))
        .set_group_name(group)
        .set_tenancy(tenancy)
        .build())
}

fn on_host(host: &HostPlacement, has_tenancy: bool) -> Result<sdk::Placement, CreateError> {
    const AFFINITY: &str = "placement.host.affinity";
    let affinities = [("AnyAvailable", "default"), ("DedicatedHost", "host")];
    let affinity: String = choice(AFFINITY, &host.affinity, &affinities)?
        .ok_or_else(|| invalid(AFFINITY, "is empty"))?;
    let id = host.dedicated_host.as_ref().and_then(|host| given(&host.id));
    if affinity == "host" && id.is_none() {
        return Err(invalid("placement.host.dedicatedHost.id", "is needed for this affinity"));
    }
    let tenancy = has_tenancy.then_some(sdk::Tenancy::Host);
    Ok(sdk::Placement::builder().affinity(affinity).set_host_id(id).set_tenancy(tenancy).build())
}

fn market(spec: &Spec) -> Result<Option<sdk::InstanceMarketOptionsRequest>, CreateError> {
    let reserved = !spec.capacity_reservation_id.is_empty();
    if spec.is_spot() && reserved {
        return Err(invalid("capacityReservationId", "cannot be used for a Spot instance"));
    }
    let options = sdk::InstanceMarketOptionsRequest::builder();
    match spec.market_type.as_str() {
        "" | "Spot" if spec.is_spot() => {
            // One Machine is one instance, so EC2 must neither keep nor replace an interrupted one.
            let price = spec.spot_market_options.as_ref().and_then(|spot| given(&spot.max_price));
            let spot = sdk::SpotMarketOptions::builder()
                .spot_instance_type(sdk::SpotInstanceType::OneTime)
                .instance_interruption_behavior(sdk::InstanceInterruptionBehavior::Terminate)
                .set_max_price(price);
            Ok(Some(options.market_type(MarketType::Spot).spot_options(spot.build()).build()))
        }
        "" | "OnDemand" => Ok(None),
        "CapacityBlock" if reserved => {
            Ok(Some(options.market_type(MarketType::CapacityBlock).build()))
        }
        "CapacityBlock" => Err(invalid("capacityReservationId", "is needed for a capacity block")),
        other => Err(not_a_choice("marketType", other, &MARKET_TYPES)),
    }
}

fn reservation(spec: &Spec) -> Option<sdk::CapacityReservationSpecification> {
    let id: String = given(&spec.capacity_reservation_id)?;
    let target = sdk::CapacityReservationTarget::builder().capacity_reservation_id(id).build();
    let specification = sdk::CapacityReservationSpecification::builder();
    Some(specification.capacity_reservation_target(target).build())
}

fn metadata_service(
    spec: &Spec,
    dual_stack: bool,
) -> Result<Option<sdk::InstanceMetadataOptionsRequest>, CreateError> {
    let tokens = choice(
        "metadataServiceOptions.authentication",
        &spec.metadata_service_options.authentication,
        &[("Optional", "optional"), ("Required", "required")],
    )?;
    let options = sdk::InstanceMetadataOptionsRequest::builder;
    let ipv6 = dual_stack.then_some(sdk::InstanceMetadataProtocolState::Enabled);
    let wanted = options().set_http_tokens(tokens).set_http_protocol_ipv6(ipv6).build();
    Ok(unless(options().build(), wanted))
}

fn dual_stack_names() -> sdk::PrivateDnsNameOptionsRequest {
    sdk::PrivateDnsNameOptionsRequest::builder()
        .hostname_type(sdk::HostnameType::ResourceName)
        .enable_resource_name_dns_a_record(true)
        .enable_resource_name_dns_aaaa_record(true)
        .build()
}

fn cpu(spec: &Spec) -> Result<Option<sdk::CpuOptionsRequest>, CreateError> {
    let policy = spec.cpu_options.as_ref().and_then(|cpu| cpu.confidential_compute.as_deref());
    let sev_snp = choice(
        "cpuOptions.confidentialCompute",
        policy.unwrap_or_default(),
        &[("AMDEncryptedVirtualizationNestedPaging", "enabled"), ("Disabled", "disabled")],
    )?;
    Ok(sev_snp.map(|state| sdk::CpuOptionsRequest::builder().amd_sev_snp(state).build()))
}

fn given<T: for<'a> From<&'a str>>(text: &str) -> Option<T> {
    (!text.is_empty()).then(|| text.into())
}

fn unless<T: PartialEq>(empty: T, value: T) -> Option<T> {
    (value != empty).then_some(value)
}

fn narrow(field: &str, number: i64) -> Result<i32, CreateError> {
    number.try_into().map_err(|_| invalid(field, format!("{number} is out of range")))
}

/// EC2's word for an enumerated field's value, given pairs of the spec's word and EC2's.
fn choice<T: for<'a> From<&'a str>>(
    field: &str,
    value: &str,
    words: &[(&str, &str)],
) -> Result<Option<T>, CreateError> {
    match words.iter().find(|(ours, _)| *ours == value) {
        Some(&(_, theirs)) => Ok(Some(theirs.into())),
        None if value.is_empty() => Ok(None),
        None => {
            let allowed: Vec<&str> = words.iter().map(|&(ours, _)| ours).collect();
            Err(not_a_choice(field, value, &allowed))
        }
    }
}

fn not_a_choice(field: &str, value: &str, allowed: &[&str]) -> CreateError {
    invalid(field, format!("{} is not one of {}", quoted(value), allowed.join(", ")))
}
