//! The report of `orphans`. Pure.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use machineguard_model::ObjectName;
use machineguard_model::resource::Ownership;
use machineguard_model::text::{counted, listed, one_line};
use machineguard_operations::leaks::{
    CLUSTER_API_ORIGIN, Leak, ResourceName, Searched, TenantLeak, UNKNOWN_ORIGIN, UnlistedKind,
};
use machineguard_operations::tenant_words::titled;
use serde::Serialize;

use crate::cluster_name::ClusterName;
use crate::output;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub cluster: ClusterName,
    /// `None` if the Machine API has no cluster that was searched.
    pub infra_id: Option<String>,
    pub places: BTreeSet<String>,
    pub machines: usize,
    pub too_young: usize,
    pub unlisted: Vec<UnlistedKind>,
    pub orphans: Vec<Orphan>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tenant_clusters: Vec<TenantCluster>,
    /// Beside what each of `tenant_clusters` lists.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_examined: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TenantCluster {
    #[serde(flatten)]
    name: ObjectName,
    places: BTreeSet<String>,
    orphans: usize,
    not_examined: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Orphan {
    #[serde(flatten)]
    name: ResourceName,
    #[serde(skip)]
    title: String,
    state: String,
    place: String,
    created_at: Option<Timestamp>,
    age_seconds: Option<u64>,
    ownership: String,
    evidence: String,
    /// What shows that a machine controller launched it.
    origin: Option<String>,
    protected: bool,
    /// What else its deletion would destroy.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    /// The Cluster or HostedCluster that has leaked it.
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant_cluster: Option<ObjectName>,
    /// No sweep deletes it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    report_only: bool,
}

impl Orphan {
    pub fn new(leak: Leak, place: String, origin: Option<String>, report_only: bool) -> Self {
        let age_seconds = leak.age(Timestamp::now()).map(|age| age.as_secs());
        let Leak { resource, evidence, endangered_volume, .. } = leak;
        Self {
            name: ResourceName::from(&resource),
            title: resource.to_string(),
            place,
            origin,
            state: resource.state,
            created_at: resource.created_at,
            age_seconds,
            ownership: match resource.ownership {
                Ownership::Owned(mark) | Ownership::Foreign(mark) => mark,
                Ownership::Unmarked => String::new(),
            },
            evidence,
            protected: resource.protected,
            warning: endangered_volume.map(|volume| volume.to_string()),
            tenant_cluster: None,
            report_only,
        }
    }
}

impl Report {
    pub fn add(&mut self, Searched { cluster, places, leaks, gaps }: Searched) {
        let (name, orphans) = (ObjectName::of(&cluster), leaks.len());
        self.orphans.extend(leaks.into_iter().map(|TenantLeak { leak, place, origin }| Orphan {
            tenant_cluster: Some(name.clone()),
            ..Orphan::new(leak, place, origin, true)
        }));
        let not_examined = gaps.iter().map(ToString::to_string).collect();
        self.tenant_clusters.push(TenantCluster { name, places, orphans, not_examined });
    }

    /// Whether everything could be looked at.
    pub fn is_whole(&self) -> bool {
        self.unlisted.is_empty()
            && self.not_examined.is_empty()
            && self.tenant_clusters.iter().all(|it| it.not_examined.is_empty())
    }
}

impl fmt::Display for Orphan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { title, place, state, ownership, evidence, .. } = self;
        let age = output::age(self.age_seconds);
        let protected = if self.protected { ", protected" } else { "" };
        writeln!(f, "{title} in {}: {}, {age}{protected}", one_line(place), one_line(state))?;
        self.tenant_cluster
            .iter()
            .try_for_each(|it| writeln!(f, "  of {}", one_line(&titled(it))))?;
        writeln!(f, "  owned: {}\n  {}", one_line(ownership), one_line(evidence))?;
        match &self.origin {
            Some(origin) => writeln!(f, "  a Machine's: {}", one_line(origin)),
            None => writeln!(f, "  may be in use: {UNKNOWN_ORIGIN}"),
        }?;
        self.warning.iter().try_for_each(|it| writeln!(f, "  warning: {}", one_line(it)))?;
        if self.report_only {
            writeln!(f, "  never deleted: {CLUSTER_API_ORIGIN}")?;
        }
        Ok(())
    }
}

impl fmt::Display for TenantCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, gaps) = (titled(&self.name), self.not_examined.join("; "));
        let found =
            format!("{} of {name} in {}", counted(self.orphans, "orphan"), listed(&self.places));
        let line = match (self.orphans, gaps.as_str()) {
            (_, "") => found,
            (0, _) => format!("cannot tell whether {name} has orphans: {gaps}"),
            _ => format!("{found}, and there may be more: {gaps}"),
        };
        writeln!(f, "{}", one_line(&line))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.orphans.iter().try_for_each(|orphan| orphan.fmt(f))?;
        self.unlisted.iter().try_for_each(|gap| writeln!(f, "{}", one_line(&gap.to_string())))?;
        self.not_examined
            .iter()
            .try_for_each(|it| writeln!(f, "Not examined: {}", one_line(it)))?;
        f.write_str(&self.cluster.line())?;
        self.tenant_clusters.iter().try_for_each(|cluster| cluster.fmt(f))?;
        let young = format!("{} younger than --orphan-min-age", self.too_young);
        let own = self.orphans.iter().filter(|it| it.tenant_cluster.is_none()).count();
        let count = counted(own, "orphan");
        match (self.infra_id.as_deref().map(one_line), self.too_young) {
            (None, 0) => Ok(()),
            (None, _) => writeln!(f, "and {young}"),
            (Some(id), _) if own == 0 && !self.unlisted.is_empty() => {
                writeln!(f, "cannot tell whether cluster {id} has orphans")
            }
            (Some(id), 0) => writeln!(f, "{count} of cluster {id}"),
            (Some(id), _) => writeln!(f, "{count} of cluster {id}, and {young}"),
        }
    }
}
