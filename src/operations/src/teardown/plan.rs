//! What is to be removed, in which order, and what is left and why. Pure.

use std::collections::BTreeMap;
use std::fmt;

use machineguard_model::resource::{Ownership, Purpose, Resource, ResourceKind};
use machineguard_model::text::{listed, one_line};

use super::Holder;
use crate::leaks::{Claims, CloudResources, EndangeredVolume, UNKNOWN_ORIGIN};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// What holds each of the cluster's groups.
    pub groups: Vec<Holder>,
    pub steps: Vec<Step>,
    pub left: Vec<Leftover>,
    /// Users' data, which is never removed and is in nobody's way.
    pub kept: Vec<Resource>,
    /// While there is one, the cluster may be alive.
    pub running_masters: Vec<Resource>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Once everything in `after` is gone.
    Delete { resource: Resource, after: Vec<String> },
    /// The rules of `group` that name `others`.
    Revoke { group: Resource, others: Vec<String> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leftover {
    pub resource: Resource,
    pub reason: LeaveReason,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LeaveReason {
    #[error("it is not the cluster's: {}", one_line(.0))]
    Foreign(String),
    #[error("nothing marks it as the cluster's")]
    Unmarked,
    #[error("it is protected from deletion")]
    Protected,
    #[error("{0} is attached to it and protected from deletion")]
    ProtectedAttachment(String),
    #[error("it belongs to a load balancer or another service, which has to be deleted instead")]
    Service,
    #[error(transparent)]
    EndangersVolume(EndangeredVolume),
    #[error("it may be a PersistentVolume's, and those could not be listed")]
    MaybeData,
    #[error("{UNKNOWN_ORIGIN}")]
    UnknownOrigin,
    #[error("it is tracked by {0}")]
    Tracked(String),
    #[error("it is attached to {0}, which stays")]
    Attached(String),
    #[error("it is held by {0}")]
    Held(String),
    #[error("{}", one_line(.0))]
    NotRemoved(String),
}

impl Step {
    pub fn resource(&self) -> &Resource {
        match self {
            Self::Delete { resource, .. } | Self::Revoke { group: resource, .. } => resource,
        }
    }

    /// Steps of one stage do not wait for each other. Revocations come before the groups go.
    pub(super) fn stage(&self) -> (ResourceKind, bool) {
        (self.resource().kind, self.is_deletion())
    }

    pub fn is_deletion(&self) -> bool {
        matches!(self, Self::Delete { .. })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delete { resource, .. } => write!(f, "delete {resource}"),
            Self::Revoke { group, others } => {
                write!(f, "revoke the rules of {group} that name {}", listed(others))
            }
        }
    }
}

impl Plan {
    /// Whatever `claims` accounts for is left.
    pub fn new(cloud: &CloudResources, claims: &Claims) -> Self {
        Self::for_resources(|_| true, cloud, claims)
    }

    /// For a run that nobody confirms: only what a machine controller launched goes.
    pub fn unattended(cloud: &CloudResources, claims: &Claims) -> Self {
        Self::for_resources(|resource| is_controller_made(resource, cloud), cloud, claims)
    }

    fn for_resources(
        may_go: impl Fn(&Resource) -> bool,
        cloud: &CloudResources,
        claims: &Claims,
    ) -> Self {
        let running_masters = cloud.all().filter(|it| is_running_master(it)).cloned().collect();
        let mut plan = Self { running_masters, ..Self::default() };
        let mut removed = BTreeMap::new();
        // In the order of removal, so that a group's holders are decided before it is.
        let mut resources: Vec<&Resource> = cloud.all().collect();
        resources.sort_by_key(|resource| resource.kind);
        for resource in resources {
            if resource.kind == ResourceKind::Volume {
                let is_data = claims.is_data(resource);
                if is_data {
                    plan.kept.push(resource.clone());
                }
                if is_data || !resource.is_owned() {
                    continue;
                }
            }
            let reason = reason_to_leave(resource, cloud, claims)
                .or_else(|| {
                    (!cloud.with_parents(resource).all(&may_go))
                        .then_some(LeaveReason::UnknownOrigin)
                })
                .or_else(|| held(resource, cloud, &removed));
            match reason {
                Some(reason) => plan.left.push(Leftover { resource: resource.clone(), reason }),
                None => drop(removed.insert(resource.id.as_str(), resource)),
            }
        }
        for resource in removed.values() {
            let after = prerequisites(resource, cloud).filter(|id| removed.contains_key(id));
            let after = after.map(str::to_owned).collect();
            plan.steps.push(Step::Delete { resource: (*resource).clone(), after });
        }
        for group in cloud.of_kind(ResourceKind::SecurityGroup).filter(|group| editable(group)) {
            let going = |id: &&String| **id != group.id && removed.contains_key(id.as_str());
            let others: Vec<String> = group.groups.iter().filter(going).cloned().collect();
            if !others.is_empty() {
                plan.steps.push(Step::Revoke { group: group.clone(), others });
            }
        }
        plan.steps.sort_by_key(Step::stage);
        let own_groups =
            cloud.of_kind(ResourceKind::SecurityGroup).filter(|group| group.is_owned());
        plan.groups = own_groups.map(|group| Holder::tree(group, cloud, claims)).collect();
        plan
    }
}

/// The bootstrap host has the masters' role and groups, and is often all that a failed install left.
fn is_running_master(instance: &Resource) -> bool {
    instance.control_plane
        && !(instance.stopped || instance.deleting || instance.purpose == Purpose::Bootstrap)
}

/// Whether a machine controller made it, given that one made whatever it is attached to.
fn is_controller_made(resource: &Resource, cloud: &CloudResources) -> bool {
    let host = cloud.with_parents(resource).skip(1).last();
    resource.controller_marked
        || host.is_some_and(|host| resource.is_owned() || resource.is_named_after(host))
        // Cluster API marks no OpenStack server, but names and describes its ports.
        || (cloud.attachments(resource))
            .any(|part| part.controller_marked && part.is_named_after(resource))
}

fn editable(group: &Resource) -> bool {
    group.is_owned() && !group.protected
}

fn held(
    group: &Resource,
    cloud: &CloudResources,
    removed: &BTreeMap<&str, &Resource>,
) -> Option<LeaveReason> {
    let stays = |holder: &&Resource| match holder.kind {
        ResourceKind::SecurityGroup => !editable(holder),
        _ => !removed.contains_key(holder.id.as_str()),
    };
    let staying: Vec<String> =
        cloud.holders(group).filter(stays).map(Resource::to_string).collect();
    (!staying.is_empty()).then(|| LeaveReason::Held(listed(staying)))
}

fn prerequisites<'a>(
    resource: &'a Resource,
    cloud: &'a CloudResources,
) -> impl Iterator<Item = &'a str> {
    let related = cloud.with_parents(resource).chain(cloud.attachments(resource));
    let earlier = related.chain(cloud.holders(resource)).filter(|other| other.kind < resource.kind);
    earlier.map(|other| other.id.as_str())
}

fn reason_to_leave(
    resource: &Resource,
    cloud: &CloudResources,
    claims: &Claims,
) -> Option<LeaveReason> {
    let root = cloud.with_parents(resource).last()?;
    let is_service =
        |link: &Resource| matches!(link.purpose, Purpose::LoadBalancer | Purpose::Service);
    let on_own_instance =
        root.kind == ResourceKind::Instance && root.is_owned() && !is_service(root);
    // A pod's interface is of no use without its instance. A service's volume or balancer is.
    let goes_with_instance = |link: &Resource| {
        on_own_instance
            && link.kind != ResourceKind::Volume
            && link.purpose != Purpose::LoadBalancer
    };
    let own_reason = |link: &Resource| match &link.ownership {
        Ownership::Foreign(owner) => Some(LeaveReason::Foreign(owner.clone())),
        _ if link.protected => Some(LeaveReason::Protected),
        _ if claims.may_be_data(link, cloud) => Some(LeaveReason::MaybeData),
        _ if is_service(link) && !goes_with_instance(link) => Some(LeaveReason::Service),
        Ownership::Unmarked if !on_own_instance => Some(LeaveReason::Unmarked),
        _ => match claims.tracked_by(link, cloud) {
            Some(object) => Some(LeaveReason::Tracked(object.to_owned())),
            // The cloud may delete an instance's interfaces and volumes along with it.
            None => cloud
                .attachments(link)
                .find(|part| part.protected)
                .map(|part| LeaveReason::ProtectedAttachment(part.to_string()))
                .or_else(|| {
                    EndangeredVolume::of(link, cloud, claims).map(LeaveReason::EndangersVolume)
                }),
        },
    };
    if let Some(reason) = own_reason(resource) {
        return Some(reason);
    }
    if let Some(above) = cloud.with_parents(resource).find(|link| own_reason(link).is_some()) {
        return Some(LeaveReason::Attached(above.to_string()));
    }
    // A listing has the instance behind every interface in the cluster's groups, so there a missing
    // one is gone. Elsewhere it is merely somebody else's.
    let in_own_group = root.groups.iter().any(|id| cloud.get(id).is_some_and(Resource::is_owned));
    let unseen = root.attached_to.as_deref().filter(|_| !in_own_group)?;
    Some(LeaveReason::Attached(one_line(unseen).into_owned()))
}
