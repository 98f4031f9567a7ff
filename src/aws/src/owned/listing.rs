//! The calls that read a cluster's resources.

use aws_sdk_ec2::types::{self as sdk, InstanceAttributeName};
use machineguard_model::aws::Filter;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::resource::{Owner, Resource, ResourceKind};

use super::resources;
use crate::session::{Action, Ec2, list_pages};

/// The most that DescribeVolumes allows. Without a page size, EC2 may time out on a large account.
const PAGE_SIZE: i32 = 500;

#[derive(Clone, Copy)]
pub(crate) enum Selection<'a> {
    All,
    Id(&'a str),
    /// Those for which the named filter has any of the values, taken literally.
    AnyOf(&'static str, &'a [String]),
}

impl Selection<'_> {
    fn ids(self) -> Option<Vec<String>> {
        if let Self::Id(id) = self { Some(vec![id.to_owned()]) } else { None }
    }

    fn filters(self) -> Option<Vec<sdk::Filter>> {
        let Self::AnyOf(name, values) = self else { return None };
        let values = values.iter().flat_map(|value| Filter::exactly(name, value).values).collect();
        Some(vec![sdk::Filter::builder().name(name).set_values(Some(values)).build()])
    }

    /// EC2 refuses a page size beside ids.
    fn page_size(self) -> Option<i32> {
        (!matches!(self, Self::Id(_))).then_some(PAGE_SIZE)
    }

    /// "Not found" is an answer only to a question about an id.
    fn action(self, action: Action, not_found: &'static [&'static str]) -> Action {
        if matches!(self, Self::Id(_)) { action.absent_on(not_found) } else { action }
    }
}

pub(super) async fn list(
    ec2: &Ec2,
    kind: ResourceKind,
    selection: Selection<'_>,
    owner: &Owner,
) -> Result<Vec<Resource>, Unknown> {
    let infra_id = &owner.infra_id;
    let found: Vec<Resource> = match kind {
        ResourceKind::Instance => (instances(ec2, selection).await?.into_iter())
            .filter_map(|instance| resources::instance(instance, owner))
            .collect(),
        ResourceKind::Interface => (interfaces(ec2, selection).await?.into_iter())
            .map(|interface| resources::interface(interface, infra_id))
            .collect(),
        ResourceKind::Volume => (volumes(ec2, selection).await?.into_iter())
            .filter_map(|volume| resources::volume(volume, infra_id))
            .collect(),
        ResourceKind::SecurityGroup => (security_groups(ec2, selection).await?.into_iter())
            .map(|group| resources::security_group(group, infra_id))
            .collect(),
        ResourceKind::Trunk => Vec::new(),
    };
    if found.iter().any(|resource| resource.id.is_empty()) {
        let detail = format!("an entry of EC2's {} list has no id", kind.as_str());
        return Err(Unknown::new(Cause::BadResponse, detail));
    }
    Ok(found)
}

/// Every page of a Describe call, narrowed to a [`Selection`].
macro_rules! describe {
    ($ec2:ident, $action:expr, $request:expr, $selection:ident, $items:ident) => {{
        let request = $request.set_filters($selection.filters());
        list_pages!($ec2, $action, request.set_max_results($selection.page_size()), $items)
    }};
}

pub(crate) async fn instances(
    ec2: &Ec2,
    selection: Selection<'_>,
) -> Result<Vec<sdk::Instance>, Unknown> {
    let action = selection
        .action(Action::required("ec2:DescribeInstances"), &["InvalidInstanceID.NotFound"]);
    let request = ec2.client.describe_instances().set_instance_ids(selection.ids());
    let reservations = describe!(ec2, action, request, selection, reservations)?;
    Ok(reservations.into_iter().filter_map(|reservation| reservation.instances).flatten().collect())
}

async fn interfaces(
    ec2: &Ec2,
    selection: Selection<'_>,
) -> Result<Vec<sdk::NetworkInterface>, Unknown> {
    let action = selection.action(
        Action::optional("ec2:DescribeNetworkInterfaces"),
        &["InvalidNetworkInterfaceID.NotFound"],
    );
    let request =
        ec2.client.describe_network_interfaces().set_network_interface_ids(selection.ids());
    describe!(ec2, action, request, selection, network_interfaces)
}

async fn volumes(ec2: &Ec2, selection: Selection<'_>) -> Result<Vec<sdk::Volume>, Unknown> {
    let action =
        selection.action(Action::optional("ec2:DescribeVolumes"), &["InvalidVolume.NotFound"]);
    let request = ec2.client.describe_volumes().set_volume_ids(selection.ids());
    describe!(ec2, action, request, selection, volumes)
}

pub(super) async fn security_groups(
    ec2: &Ec2,
    selection: Selection<'_>,
) -> Result<Vec<sdk::SecurityGroup>, Unknown> {
    let action = selection
        .action(Action::required("ec2:DescribeSecurityGroups"), &["InvalidGroup.NotFound"]);
    let request = ec2.client.describe_security_groups().set_group_ids(selection.ids());
    describe!(ec2, action, request, selection, security_groups)
}

pub(super) async fn has_termination_protection(ec2: &Ec2, id: &str) -> Result<bool, Unknown> {
    const ACTION: Action = Action::optional("ec2:DescribeInstanceAttribute")
        .absent_on(&["InvalidInstanceID.NotFound"]);
    let request = ec2.client.describe_instance_attribute().instance_id(id);
    let request = request.attribute(InstanceAttributeName::DisableApiTermination);
    let protected = ec2.find(ACTION, request.send(), |reply| reply.disable_api_termination?.value);
    Ok(protected.await? == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_in_a_filter_are_escaped() {
        let filters = Selection::AnyOf("tag-key", &[r"a*b?c\".to_owned()]).filters().unwrap();
        assert_eq!(filters[0].values(), [r"a\*b\?c\\"]);
    }
}
