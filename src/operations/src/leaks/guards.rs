//! The guards between a leak and its deletion. Pure.

use std::time::Duration;

use jiff::Timestamp;
use machineguard_model::resource::{Ownership, Resource, ResourceKind};

use super::{
    CLUSTER_API_ORIGIN, Claims, CloudResources, EndangeredVolume, Leak, Origins, UNKNOWN_ORIGIN,
};
use crate::age::elapsed;

#[derive(Clone, Copy, Debug)]
pub struct Guards {
    pub delete: bool,
    pub min_age: Duration,
    pub sightings: u32,
    pub max_deletions: usize,
}

/// Why a leak was not deleted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeepReason {
    #[error("{UNKNOWN_ORIGIN}")]
    UnknownOrigin,
    #[error("{CLUSTER_API_ORIGIN}")]
    ClusterApi,
    #[error("deletion is not enabled")]
    ReportOnly,
    #[error("no Machine carries the cluster's id, so the cluster's lists are not to be trusted")]
    NoMachines,
    #[error("not every kind of resource could be listed")]
    PartialListing,
    #[error("{0} is protected from deletion")]
    Protected(String),
    #[error("{0} is attached to it and in use")]
    AttachmentInUse(String),
    #[error(transparent)]
    EndangersVolume(EndangeredVolume),
    #[error("Node {0} has no providerID, and could be running on it")]
    UnexplainedNode(String),
    #[error("it waits for what it is attached to")]
    Attached,
    #[error("it is not known to be old enough")]
    Young,
    #[error("too few successive sweeps have seen it")]
    TooFewSightings,
    #[error("this sweep has deleted as much as it may")]
    DeletionLimit,
    #[error("it had changed at the last look")]
    Changed,
    #[error("the cloud says that it is in use: {0}")]
    InUse(String),
    #[error("an error stopped the sweep")]
    Stopped,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Sighting {
    pub first: Timestamp,
    pub count: u32,
}

/// The cloud and the cluster at one moment.
pub(super) struct Observation {
    pub cloud: CloudResources,
    pub claims: Claims,
    pub origins: Origins,
    pub has_machines: bool,
    pub now: Timestamp,
}

impl Observation {
    pub fn keep_reason(&self, leak: &Leak, seen: Sighting, guards: Guards) -> Option<KeepReason> {
        let age = leak.age(self.now).unwrap_or_else(|| elapsed(seen.first, self.now));
        if self.origins.of(&leak.resource).is_none() {
            Some(KeepReason::UnknownOrigin)
        } else if self.origins.is_cluster_apis(&leak.resource) {
            Some(KeepReason::ClusterApi)
        } else if !guards.delete {
            Some(KeepReason::ReportOnly)
        } else if !self.has_machines {
            Some(KeepReason::NoMachines)
        } else if !self.cloud.unlisted.is_empty() {
            // What was not listed may be protected, or somebody's data.
            Some(KeepReason::PartialListing)
        } else {
            self.blocker(&leak.resource)
                .or_else(|| (age < guards.min_age).then_some(KeepReason::Young))
                .or_else(|| (seen.count < guards.sightings).then_some(KeepReason::TooFewSightings))
        }
    }

    /// What else a deletion of `resource` would harm, or has to wait for.
    fn blocker(&self, resource: &Resource) -> Option<KeepReason> {
        let Self { cloud, claims, .. } = self;
        let mut related = cloud.with_parents(resource).chain(cloud.attachments(resource));
        if let Some(protected) = related.find(|it| it.protected) {
            return Some(KeepReason::Protected(protected.to_string()));
        }
        let in_use = |part: &&Resource| {
            claims.is_data(part)
                || matches!(part.ownership, Ownership::Foreign(_))
                || claims.tracked_by(part, cloud).is_some()
        };
        if let Some(part) = cloud.attachments(resource).find(in_use) {
            return Some(KeepReason::AttachmentInUse(part.to_string()));
        }
        match resource.kind {
            ResourceKind::Instance => EndangeredVolume::of(resource, cloud, claims)
                .map(KeepReason::EndangersVolume)
                .or_else(|| claims.unexplained_node(cloud).map(KeepReason::UnexplainedNode)),
            // A trunk always has a parent port, and has to go before it.
            ResourceKind::Trunk if cloud.with_parents(resource).count() <= 2 => None,
            _ => resource.attached_to.as_ref().map(|_| KeepReason::Attached),
        }
    }
}
