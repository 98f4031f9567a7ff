//! Look-ups in EC2.

use aws_sdk_ec2::types::{self as sdk, InstanceStateName, LocationType};
use machineguard_model::aws::{
    CapacityReservation, DedicatedHost, Filter, Image, Instance, InstanceType, PlacementGroup,
    RouteTable, SecurityGroup, Subnet,
};
use machineguard_model::facts::Unknown;

use super::records;
use crate::session::{Action, Ec2, list_pages};

pub(crate) async fn image(ec2: &Ec2, id: &str) -> Result<Option<Image>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeImages").absent_on(&[
        "InvalidAMIID.NotFound",
        "InvalidAMIID.Unavailable",
        "InvalidAMIID.Malformed",
    ]);
    let request =
        ec2.client.describe_images().image_ids(id).include_deprecated(true).include_disabled(true);
    let images = list_pages!(ec2, ACTION, request, images)?;
    Ok(images.into_iter().next().map(records::image))
}

pub(super) async fn instance_type(ec2: &Ec2, name: &str) -> Result<Option<InstanceType>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeInstanceTypes")
        .absent_on(&["InvalidInstanceType", "InvalidInstanceType.NotFound"]);
    let request = ec2.client.describe_instance_types().instance_types(name.into());
    let types = list_pages!(ec2, ACTION, request, instance_types)?;
    Ok(types.into_iter().next().map(records::instance_type))
}

pub(super) async fn zones_offering(ec2: &Ec2, instance_type: &str) -> Result<Vec<String>, Unknown> {
    let offerings = offerings(ec2, &[Filter::exactly("instance-type", instance_type)]).await?;
    let mut zones: Vec<String> =
        offerings.into_iter().filter_map(|offering| offering.location).collect();
    zones.sort();
    Ok(zones)
}

pub(super) async fn offerings(
    ec2: &Ec2,
    filters: &[Filter],
) -> Result<Vec<sdk::InstanceTypeOffering>, Unknown> {
    const ACTION: Action = Action::optional("ec2:DescribeInstanceTypeOfferings");
    let request =
        ec2.client.describe_instance_type_offerings().location_type(LocationType::AvailabilityZone);
    let request = request.set_filters(sdk_filters(filters));
    list_pages!(ec2, ACTION, request, instance_type_offerings)
}

/// Those that the account has opted in to, as the provider sees them.
pub(super) async fn zones(ec2: &Ec2) -> Result<Vec<String>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeAvailabilityZones");
    let zones = ec2.get(ACTION, ec2.client.describe_availability_zones().send(), |reply| {
        reply.availability_zones
    });
    Ok(zones.await?.into_iter().filter_map(|zone| zone.zone_name).collect())
}

pub(super) async fn subnets(ec2: &Ec2, filters: &[Filter]) -> Result<Vec<Subnet>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeSubnets");
    let request = ec2.client.describe_subnets().set_filters(sdk_filters(filters));
    let subnets = list_pages!(ec2, ACTION, request, subnets)?;
    Ok(subnets.into_iter().map(records::subnet).collect())
}

pub(super) async fn security_groups(
    ec2: &Ec2,
    filters: &[Filter],
) -> Result<Vec<SecurityGroup>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeSecurityGroups");
    let request = ec2.client.describe_security_groups().set_filters(sdk_filters(filters));
    let groups = list_pages!(ec2, ACTION, request, security_groups)?;
    Ok(groups.into_iter().map(records::security_group).collect())
}

pub(super) async fn security_groups_for_vpc(ec2: &Ec2, vpc: &str) -> Result<Vec<String>, Unknown> {
    const ACTION: Action = Action::optional("ec2:GetSecurityGroupsForVpc");
    let request = ec2.client.get_security_groups_for_vpc().vpc_id(vpc);
    let groups = list_pages!(ec2, ACTION, request, security_group_for_vpcs)?;
    Ok(groups.into_iter().filter_map(|group| group.group_id).collect())
}

pub(super) async fn vpc_uses_security_group(
    ec2: &Ec2,
    vpc: &str,
    group: &str,
) -> Result<bool, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeInstances");
    let filters = [Filter::exactly("vpc-id", vpc), Filter::exactly("instance.group-id", group)];
    let request = ec2.client.describe_instances().set_filters(sdk_filters(&filters));
    let reservations = list_pages!(ec2, ACTION, request, reservations)?;
    Ok(reservations.iter().any(|reservation| !reservation.instances().is_empty()))
}

pub(super) async fn key_pairs(ec2: &Ec2) -> Result<Vec<String>, Unknown> {
    Ok(all_key_pairs(ec2).await?.into_iter().filter_map(|pair| pair.key_name).collect())
}

pub(super) async fn key_pair_name(ec2: &Ec2, id: &str) -> Result<Option<String>, Unknown> {
    let pair = all_key_pairs(ec2).await?.into_iter().find(|pair| pair.key_pair_id() == Some(id));
    Ok(pair.and_then(|pair| pair.key_name))
}

async fn all_key_pairs(ec2: &Ec2) -> Result<Vec<sdk::KeyPairInfo>, Unknown> {
    const ACTION: Action = Action::optional("ec2:DescribeKeyPairs");
    ec2.get(ACTION, ec2.client.describe_key_pairs().send(), |reply| reply.key_pairs).await
}

pub(super) async fn placement_groups(ec2: &Ec2) -> Result<Vec<PlacementGroup>, Unknown> {
    const ACTION: Action = Action::optional("ec2:DescribePlacementGroups");
    let groups = ec2
        .get(ACTION, ec2.client.describe_placement_groups().send(), |reply| reply.placement_groups);
    Ok(groups.await?.into_iter().map(records::placement_group).collect())
}

pub(super) async fn capacity_reservation(
    ec2: &Ec2,
    id: &str,
) -> Result<Option<CapacityReservation>, Unknown> {
    const ACTION: Action = Action::optional("ec2:DescribeCapacityReservations").absent_on(&[
        "InvalidCapacityReservationId.NotFound",
        "InvalidCapacityReservationId.Malformed",
    ]);
    let request = ec2.client.describe_capacity_reservations().capacity_reservation_ids(id);
    let reservations = list_pages!(ec2, ACTION, request, capacity_reservations)?;
    Ok(reservations.into_iter().next().map(records::capacity_reservation))
}

pub(super) async fn route_tables(ec2: &Ec2) -> Result<Vec<RouteTable>, Unknown> {
    const ACTION: Action = Action::optional("ec2:DescribeRouteTables").if_supported();
    let tables = list_pages!(ec2, ACTION, ec2.client.describe_route_tables(), route_tables)?;
    Ok(tables.into_iter().map(records::route_table).collect())
}

pub(super) async fn dedicated_hosts(ec2: &Ec2) -> Result<Vec<DedicatedHost>, Unknown> {
    const ACTION: Action = Action::optional("ec2:DescribeHosts").if_supported();
    let hosts = list_pages!(ec2, ACTION, ec2.client.describe_hosts(), hosts)?;
    Ok(hosts.into_iter().map(records::dedicated_host).collect())
}

/// EC2 lists a terminated instance for about an hour more; here it is gone.
pub(super) async fn instance(ec2: &Ec2, id: &str) -> Result<Option<Instance>, Unknown> {
    let exists = |instance: &sdk::Instance| {
        instance.state().and_then(|state| state.name()) != Some(&InstanceStateName::Terminated)
    };
    Ok(instance_by_id(ec2, id).await?.filter(exists).map(records::instance))
}

/// In any state.
pub(crate) async fn instance_by_id(ec2: &Ec2, id: &str) -> Result<Option<sdk::Instance>, Unknown> {
    const ACTION: Action = Action::required("ec2:DescribeInstances")
        .absent_on(&["InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed"]);
    let request = ec2.client.describe_instances().instance_ids(id);
    let reservations = list_pages!(ec2, ACTION, request, reservations)?;
    let mut instances = reservations.into_iter().filter_map(|it| it.instances).flatten();
    Ok(instances.find(|instance| instance.instance_id() == Some(id)))
}

pub(crate) fn sdk_filters(filters: &[Filter]) -> Option<Vec<sdk::Filter>> {
    let convert = |filter: &Filter| {
        sdk::Filter::builder().name(&filter.name).set_values(Some(filter.values.clone())).build()
    };
    (!filters.is_empty()).then(|| filters.iter().map(convert).collect())
}
