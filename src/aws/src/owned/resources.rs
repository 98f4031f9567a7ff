//! The SDK's types as resources of the cluster `infra_id`.

use aws_sdk_ec2::primitives::DateTime;
use aws_sdk_ec2::types::{self as sdk, InstanceStateName, VolumeState};
use jiff::Timestamp;
use machineguard_model::resource::{
    DO_NOT_DELETE_TAG, LaunchedInstance, Owner, Ownership, Purpose, Resource, ResourceKind,
};
use machineguard_model::text::quoted;

use super::marks;
use crate::queries::records::{self, text};

/// Every other type of interface is made by a service.
const INSTANCE_INTERFACE_TYPES: &[&str] = &["interface", "efa", "efa-only"];
/// The two that EC2 reserves for a root volume.
const ROOT_DEVICES: [&str; 2] = ["/dev/xvda", "/dev/sda1"];

/// `None` once it is terminated, though EC2 lists it for about an hour more.
pub(super) fn instance(instance: sdk::Instance, owner: &Owner) -> Option<Resource> {
    let state = state(&instance);
    let profile = instance.iam_instance_profile().and_then(sdk::IamInstanceProfile::arn);
    let groups = instance.security_groups().iter().filter_map(sdk::GroupIdentifier::group_name);
    let tags = records::tags(instance.tags.clone());
    let control_plane = marks::is_master(&tags, groups.chain(profile), owner);
    let disks = instance.block_device_mappings.into_iter().flatten().filter_map(|disk| disk.ebs);
    let (kind, id) = (ResourceKind::Instance, instance.instance_id);
    (state != Some(InstanceStateName::Terminated)).then(|| Resource {
        deleting: state == Some(InstanceStateName::ShuttingDown),
        stopped: matches!(state, Some(InstanceStateName::Stopping | InstanceStateName::Stopped)),
        state: text(state),
        // The latest start, so an instance is never taken for older than it is.
        created_at: instance.launch_time.and_then(timestamp),
        control_plane,
        deletes_with_it: (disks.filter(|disk| disk.delete_on_termination != Some(false)))
            .filter_map(|disk| disk.volume_id)
            .collect(),
        ..marked(kind, id, None, instance.tags, &owner.infra_id)
    })
}

/// `None` once it is terminated.
pub(super) fn launched(instance: sdk::Instance) -> Option<LaunchedInstance> {
    let exists = state(&instance) != Some(InstanceStateName::Terminated);
    let tags = records::tags(instance.tags);
    exists.then(|| LaunchedInstance {
        id: text(instance.instance_id),
        name: tags.get("Name").cloned().unwrap_or_default(),
        clusters: marks::cluster_ids(&tags).map(str::to_owned).collect(),
        images: Vec::from_iter(instance.image_id),
        flavor: None,
    })
}

fn state(instance: &sdk::Instance) -> Option<InstanceStateName> {
    instance.state()?.name.clone()
}

pub(super) fn interface(interface: sdk::NetworkInterface, infra_id: &str) -> Resource {
    let service = managing_service(&interface);
    let (id, tags) = (interface.network_interface_id, interface.tag_set);
    let mut resource = Resource {
        state: text(interface.status),
        // EC2 does not say when an interface was made, but it was no later than this.
        created_at: interface.attachment.as_ref().and_then(|held| timestamp(held.attach_time?)),
        attached_to: interface.attachment.and_then(|attachment| attachment.instance_id),
        groups: interface.groups.into_iter().flatten().filter_map(|group| group.group_id).collect(),
        ..marked(ResourceKind::Interface, id, None, tags, infra_id)
    };
    // Whatever its tags say, only the service can delete it.
    if let Some((purpose, service)) = service {
        resource.purpose = purpose;
        resource.ownership = Ownership::Foreign(service);
    }
    resource
}

fn managing_service(interface: &sdk::NetworkInterface) -> Option<(Purpose, String)> {
    let kind = interface.interface_type().map_or("interface", sdk::NetworkInterfaceType::as_str);
    let description = interface.description().unwrap_or_default();
    let label = quoted(if description.is_empty() { kind } else { description });
    if description.starts_with("ELB ") || kind.ends_with("load_balancer") {
        Some((Purpose::LoadBalancer, format!("load balancer {label}")))
    } else if interface.requester_managed == Some(true) || !INSTANCE_INTERFACE_TYPES.contains(&kind)
    {
        Some((Purpose::Service, format!("AWS service {label}")))
    } else {
        None
    }
}

/// `None` once it is deleted.
pub(super) fn volume(volume: sdk::Volume, infra_id: &str) -> Option<Resource> {
    (volume.state != Some(VolumeState::Deleted)).then(|| Resource {
        deleting: volume.state == Some(VolumeState::Deleting),
        bootable: (volume.attachments.iter().flatten())
            .any(|held| held.device().is_some_and(|device| ROOT_DEVICES.contains(&device))),
        state: text(volume.state),
        created_at: volume.create_time.and_then(timestamp),
        attached_to: volume.attachments.into_iter().flatten().find_map(|held| held.instance_id),
        ..marked(ResourceKind::Volume, volume.volume_id, None, volume.tags, infra_id)
    })
}

pub(super) fn security_group(group: sdk::SecurityGroup, infra_id: &str) -> Resource {
    let rules = group.ip_permissions().iter().chain(group.ip_permissions_egress());
    let mut groups: Vec<String> = rules
        .flat_map(sdk::IpPermission::user_id_group_pairs)
        .filter_map(|pair| pair.group_id.clone())
        .filter(|named| Some(named) != group.group_id.as_ref())
        .collect();
    groups.sort();
    groups.dedup();

    let kind = ResourceKind::SecurityGroup;
    let mut resource =
        Resource { groups, ..marked(kind, group.group_id, group.group_name, group.tags, infra_id) };
    // No other group can have this name. It goes with its VPC, and cannot be deleted before.
    if resource.name == "default" {
        resource.ownership = Ownership::Foreign(format!("default group of {}", text(group.vpc_id)));
    }
    resource
}

/// As much as the tags tell.
fn marked(
    kind: ResourceKind,
    id: Option<String>,
    name: Option<String>,
    tags: Option<Vec<sdk::Tag>>,
    infra_id: &str,
) -> Resource {
    let mut tags = records::tags(tags);
    if kind == ResourceKind::SecurityGroup {
        tags.remove(marks::KARPENTER_DISCOVERY);
    }
    let name = name.or_else(|| tags.get("Name").cloned()).unwrap_or_default();
    Resource {
        ownership: marks::ownership(&tags, infra_id),
        purpose: marks::purpose(&tags, &name, infra_id),
        protected: tags.contains_key(DO_NOT_DELETE_TAG),
        controller_marked: marks::by_machine_controller(&tags),
        launched_for: marks::launched_for(&tags),
        ..Resource::new(kind, text(id), name)
    }
}

fn timestamp(time: DateTime) -> Option<Timestamp> {
    Timestamp::from_second(time.secs()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owned() -> sdk::Tag {
        sdk::Tag::builder().key("kubernetes.io/cluster/demo").value("owned").build()
    }

    #[test]
    fn a_services_interface_is_foreign_despite_our_tag() {
        let tagged = || sdk::NetworkInterface::builder().tag_set(owned());
        for (built, purpose) in [
            (tagged(), Purpose::Machine),
            (tagged().interface_type("efa".into()), Purpose::Machine),
            (tagged().description("ELB net/demo-int/1a2b"), Purpose::LoadBalancer),
            (tagged().interface_type("network_load_balancer".into()), Purpose::LoadBalancer),
            (tagged().interface_type("vpc_endpoint".into()), Purpose::Service),
            (tagged().requester_managed(true), Purpose::Service),
        ] {
            let resource = interface(built.build(), "demo");
            assert_eq!(resource.purpose, purpose, "{resource:?}");
            assert_eq!(resource.is_owned(), purpose == Purpose::Machine, "{resource:?}");
        }
    }

    #[test]
    fn the_default_group_is_never_owned() {
        let named = |name| sdk::SecurityGroup::builder().group_name(name).tags(owned()).build();
        assert!(!security_group(named("default"), "demo").is_owned());
        assert!(security_group(named("demo-default-sg"), "demo").is_owned());
    }

    #[test]
    fn a_group_that_karpenter_merely_finds_is_not_karpenters() {
        let tag = sdk::Tag::builder().key(marks::KARPENTER_DISCOVERY).value("demo").build();
        let group = sdk::SecurityGroup::builder().tags(owned()).tags(tag).build();
        assert_eq!(security_group(group, "demo").purpose, Purpose::Machine);
    }

    #[test]
    fn a_group_lists_each_other_group_that_its_rules_name_once() {
        let rule = |id| {
            let pair = sdk::UserIdGroupPair::builder().group_id(id).build();
            sdk::IpPermission::builder().user_id_group_pairs(pair).build()
        };
        let group = sdk::SecurityGroup::builder()
            .group_id("sg-a")
            .set_ip_permissions(Some(vec![rule("sg-c"), rule("sg-a")]))
            .set_ip_permissions_egress(Some(vec![rule("sg-b"), rule("sg-c")]));
        assert_eq!(security_group(group.build(), "demo").groups, ["sg-b", "sg-c"]);
    }

    #[test]
    fn an_instance_is_deleting_and_then_gone() {
        let deleting = |state: &str| {
            let state = sdk::InstanceState::builder().name(state.into()).build();
            let owner = Owner::new("demo", &[]);
            instance(sdk::Instance::builder().state(state).build(), &owner).map(|it| it.deleting)
        };
        assert_eq!(deleting("stopped"), Some(false));
        assert_eq!(deleting("shutting-down"), Some(true));
        assert_eq!(deleting("terminated"), None);
    }
}
