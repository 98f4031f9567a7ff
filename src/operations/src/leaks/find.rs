//! Which resources nothing accounts for. Pure.

use std::time::Duration;

use jiff::Timestamp;
use machineguard_model::resource::{Purpose, Resource, ResourceKind};

use super::{Claims, CloudResources, EndangeredVolume};
use crate::age::elapsed;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leak {
    pub resource: Resource,
    pub evidence: String,
    /// The latest creation of it or of what it is attached to: a young instance's parts are young.
    pub since: Option<Timestamp>,
    pub endangered_volume: Option<EndangeredVolume>,
}

impl Leak {
    pub fn age(&self, now: Timestamp) -> Option<Duration> {
        self.since.map(|since| elapsed(since, now))
    }

    /// Known to be younger than `min_age`.
    pub fn is_young(&self, min_age: Duration, now: Timestamp) -> bool {
        self.age(now).is_some_and(|age| age < min_age)
    }
}

/// In the order of removal. `claims` must have been read after `cloud`.
pub fn find(cloud: &CloudResources, claims: &Claims) -> Vec<Leak> {
    let mut leaks: Vec<Leak> = cloud.all().filter_map(|found| leak(found, cloud, claims)).collect();
    leaks.sort_by_key(|leak| leak.resource.kind);
    leaks
}

fn leak(resource: &Resource, cloud: &CloudResources, claims: &Claims) -> Option<Leak> {
    let abandoned = |link: &Resource| {
        link.is_owned()
            && link.purpose == Purpose::Machine
            && link.kind != ResourceKind::SecurityGroup
            && !link.deleting
            && claims.tracked_by(link, cloud).is_none()
    };
    let root = cloud.with_parents(resource).last()?;
    // Attached to something that was not listed is in use, for all we know.
    if root.attached_to.is_some() || !cloud.with_parents(resource).all(abandoned) {
        return None;
    }
    let evidence = if root.id != resource.id {
        format!("attached to {root}, which is an orphan")
    } else if resource.kind != ResourceKind::Instance {
        "attached to nothing, named after no Machine, and no object refers to it".to_owned()
    } else if let Some((machine, kept)) = claims.duplicated_machine(resource, cloud) {
        format!("a second instance of {machine}, which records {}", kept.id)
    } else {
        "no Machine, Node or Cluster API object refers to it or has its name".to_owned()
    };
    let since = cloud.with_parents(resource).filter_map(|link| link.created_at).max();
    let endangered_volume = EndangeredVolume::of(resource, cloud, claims);
    Some(Leak { resource: resource.clone(), evidence, since, endangered_volume })
}
