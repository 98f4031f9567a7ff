//! The answers for all clusters, in the shape of `-o json`. Pure.

use std::collections::BTreeSet;

use machineguard_operations::audit::Answer;
use machineguard_operations::capacity::{Capacity, Census, UnusedZone};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::sources::{Examined, ExaminedCluster};
use crate::check::is_failure;
use crate::cluster_name::ClusterName;
use crate::inventory::StaleInventories;
use crate::status::Status;

pub struct Report {
    pub clusters: Vec<ClusterCapacity>,
    /// Of no cluster in particular.
    pub unchecked: Vec<String>,
    pub errors: Vec<String>,
    pub stale_inventories: StaleInventories,
}

pub struct ClusterCapacity {
    pub name: ClusterName,
    pub capacity: Capacity,
    pub warnings: Vec<String>,
    pub not_examined: Vec<String>,
}

impl Report {
    pub fn new(examined: Examined, lost_zone: Option<&str>) -> Result<Self, UnusedZone> {
        let Examined { mut clusters, mut unchecked, mut errors, stale_inventories, .. } = examined;
        // What could not be read may be in that zone.
        if let Some(zone) = lost_zone.filter(|_| errors.is_empty()) {
            Census::require_zone(clusters.iter().map(|it| &it.census), zone)?;
        }
        let lost = clusters.iter_mut().map(|it| lost_zone.map(|zone| it.census.lose(zone)));
        let lost = Vec::from_iter(lost);
        let has_gaps = !unchecked.is_empty() || (clusters.len() == 1 && !errors.is_empty());
        let assess = |(cluster, lost): (&ExaminedCluster, _)| {
            let ExaminedCluster { name, census, unchecked, warnings, not_examined } = cluster;
            let neighbours = clusters.iter().filter(|it| it.name != *name);
            let neighbours = Vec::from_iter(neighbours.map(|it| &it.census));
            let mut capacity = census.assess(&neighbours, lost, unchecked.clone());
            // What was not read may be this cluster's.
            if has_gaps {
                capacity.fits = capacity.fits.max(Answer::Unknown);
            }
            let (warnings, not_examined) = (warnings.clone(), not_examined.clone());
            ClusterCapacity { name: name.clone(), capacity, warnings, not_examined }
        };
        let clusters = Vec::from_iter(clusters.iter().zip(lost).map(assess));
        let limits = clusters.iter().flat_map(|it| &it.capacity.limits);
        let failures = limits.flat_map(|it| &it.unknown).filter(|it| is_failure(it.cause));
        let failures =
            BTreeSet::from_iter(failures.map(|it| format!("cannot ask the cloud: {it}")));
        errors.extend(failures);
        if clusters.iter().all(|it| it.capacity.sets.is_empty()) && errors.is_empty() {
            unchecked.push("no MachineSet was found".to_owned());
        }
        Ok(Self { clusters, unchecked, errors, stale_inventories })
    }

    /// The worst answer.
    pub fn fits(&self) -> Answer {
        let has_gaps = !self.unchecked.is_empty() || !self.errors.is_empty();
        let answers = self.clusters.iter().map(|it| it.capacity.fits);
        answers.chain(has_gaps.then_some(Answer::Unknown)).max().unwrap_or(Answer::Unknown)
    }

    pub fn status(&self, strict: bool) -> Status {
        let mut masters = self.clusters.iter().flat_map(|it| &it.capacity.master);
        let has_doubts = masters.any(|master| master.at_targets != Answer::Yes)
            || !self.stale_inventories.is_empty();
        match self.fits() {
            _ if !self.errors.is_empty() => Status::Error,
            Answer::No => Status::Fault,
            fits if strict && (fits != Answer::Yes || has_doubts) => Status::Incomplete,
            _ => Status::Success,
        }
    }

    fn rows<T>(&self, of: fn(&Capacity) -> &Vec<T>) -> Vec<OfCluster<'_, T>> {
        let rows = self.clusters.iter().flat_map(|ClusterCapacity { name, capacity, .. }| {
            of(capacity).iter().map(move |row| OfCluster { cluster: name, row })
        });
        rows.collect()
    }
}

#[derive(Serialize)]
struct OfCluster<'a, T> {
    cluster: &'a ClusterName,
    #[serde(flatten)]
    row: &'a T,
}

#[derive(Serialize)]
struct WithStale<'a> {
    #[serde(flatten)]
    report: serde_json::Value,
    #[serde(flatten)]
    stale_inventories: &'a StaleInventories,
}

/// The rows of all clusters stand together, so that a script need not know how many there are.
impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let cluster =
            |ClusterCapacity { name, capacity, warnings, not_examined }: &ClusterCapacity| {
                let Capacity { fits, master, lost_zone, unchecked, .. } = capacity;
                json!({
                    "cluster": name, "fits": fits, "master": master, "lostZone": lost_zone,
                    "warnings": warnings, "unchecked": unchecked, "notExamined": not_examined,
                })
            };
        let report = json!({
            "fits": self.fits(),
            "sets": self.rows(|it| &it.sets),
            "limits": self.rows(|it| &it.limits),
            "clusters": Vec::from_iter(self.clusters.iter().map(cluster)),
            "unchecked": self.unchecked,
            "errors": self.errors,
        });
        WithStale { report, stale_inventories: &self.stale_inventories }.serialize(serializer)
    }
}
