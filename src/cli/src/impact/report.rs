//! What `impact` found, as text and as JSON. Pure.

use std::fmt;

use machineguard_model::text::{counted, one_line, quoted};
use machineguard_operations::impact::{FilePlace, Impact, Instance, LinkedField, Name};
use serde::Serialize;

use super::ResourceKind;
use crate::cluster_name::ClusterName;
use crate::fleet;
use crate::inventory::StaleInventories;
use crate::status::Status;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Question<'a> {
    pub kind: ResourceKind,
    pub name_or_id: &'a str,
}

impl fmt::Display for Question<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.category_and_noun().1, quoted(self.name_or_id))
    }
}

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// Of one cluster in a fleet. What it stores was not searched, so this is not "unused".
    NoManifests,
    Unused,
    InUse,
    Undetermined,
    Unreachable,
}

impl Outcome {
    pub fn of(impact: &Impact) -> Self {
        if !impact.undetermined.is_empty() || !impact.unsearched.is_empty() {
            Self::Undetermined
        } else if impact.is_in_use() {
            Self::InUse
        } else if impact.objects == 0 {
            Self::NoManifests
        } else {
            Self::Unused
        }
    }

    pub fn status(self) -> Status {
        match self {
            Self::NoManifests | Self::Unused => Status::Success,
            Self::InUse => Status::Fault,
            Self::Undetermined | Self::Unreachable => Status::Error,
        }
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::NoManifests => "no manifests",
            Self::Unused => "unused",
            Self::InUse => "in use",
            Self::Undetermined => "undetermined",
            Self::Unreachable => "unreachable",
        }
    }
}

#[derive(Serialize)]
pub struct Report<'a> {
    #[serde(flatten)]
    pub question: Question<'a>,
    #[serde(skip_serializing_if = "ClusterName::is_unknown")]
    pub cluster: ClusterName,
    /// How many were read, if manifests were searched and not a cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<usize>,
    #[serde(flatten)]
    pub impact: Impact,
    #[serde(flatten)]
    pub stale_inventories: StaleInventories,
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Impact { exists, objects, users, instances, undetermined, unsearched, .. } =
            &self.impact;
        write_entries(f, &self.impact)?;
        write!(f, "{}{}", self.cluster.line(), self.question)?;
        if *exists == Some(false) {
            write!(f, " is not in the cloud, and")?;
        }
        let files = self.files.map(|count| format!(" in {}", counted(count, "file")));
        let examined = counted(*objects, "object") + &files.unwrap_or_default();
        let launched = counted(instances.len(), "instance");
        let certain = undetermined.is_empty() && unsearched.is_empty();
        match (users, instances.len()) {
            (0, 0) if certain => write!(f, " is used by none of {examined}"),
            (0, 0) => write!(f, " may be in use"),
            (0, _) => write!(f, " is used by {launched}"),
            (users, 0) => write!(f, " is used by {users} of {examined}"),
            (users, _) => write!(f, " is used by {users} of {examined}, and by {launched} besides"),
        }?;
        match undetermined.len() {
            0 => writeln!(f),
            count => writeln!(f, "; {} could not be determined", counted(count, "field")),
        }
    }
}

fn write_entries(f: &mut fmt::Formatter<'_>, impact: &Impact) -> fmt::Result {
    let at = |place: &Option<FilePlace>| {
        place.as_ref().map(|it| format!(" at {it}")).unwrap_or_default()
    };
    let mut entry = |object: &Name, place, field: &str, source: &Option<_>, text: String| {
        writeln!(f, "{}\n  {field}", one_line(&format!("{object}{}", at(place))))?;
        if let Some(LinkedField { object, field, place }) = source {
            writeln!(f, "  {}", one_line(&format!("in {object}{}, {field}", at(place))))?;
        }
        writeln!(f, "  {}", one_line(&text))
    };
    for it in &impact.dependents {
        entry(&it.object, &it.place, &it.field, &it.source, format!("without it: {}", it.effect))?;
    }
    for it in &impact.undetermined {
        entry(
            &it.object,
            &it.place,
            &it.field,
            &it.source,
            format!("undetermined: {}", it.reason),
        )?;
    }
    for Instance { id, name, clusters } in &impact.instances {
        let of = if clusters.is_empty() { "no cluster" } else { "cluster " };
        let clusters = one_line(&clusters.join(", ")).into_owned();
        writeln!(f, "instance {} {} of {of}{clusters}", one_line(id), quoted(name))?;
        writeln!(f, "  without it: it runs on, but cannot be rebuilt as it was launched")?;
    }
    impact.unsearched.iter().try_for_each(|what| writeln!(f, "could not search {}", one_line(what)))
}

#[derive(Serialize)]
pub struct FleetReport<'a> {
    #[serde(flatten)]
    pub question: Question<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<usize>,
    pub clusters: Vec<ClusterImpact>,
    #[serde(flatten)]
    pub stale_inventories: StaleInventories,
}

#[derive(Serialize)]
pub struct ClusterImpact {
    pub cluster: ClusterName,
    #[serde(serialize_with = "as_word")]
    pub result: Outcome,
    #[serde(flatten)]
    pub impact: Impact,
}

impl ClusterImpact {
    pub fn new(cluster: ClusterName, impact: Impact) -> Self {
        Self { cluster, result: Outcome::of(&impact), impact }
    }

    pub fn unreachable(cluster: ClusterName, why: &str) -> Self {
        let unsearched = vec![format!("the cluster: {why}")];
        let impact = Impact { unsearched, ..Impact::default() };
        Self { cluster, result: Outcome::Unreachable, impact }
    }

    fn cells(&self) -> Vec<String> {
        let Impact { objects, users, instances, undetermined, unsearched, .. } = &self.impact;
        let count = |count: usize| match self.result {
            Outcome::Unreachable => "-".to_owned(),
            _ => count.to_string(),
        };
        let because = unsearched.iter().chain(undetermined.iter().map(|it| &it.reason)).next();
        let because = one_line(because.map_or("", |it| it.trim_start_matches("the cluster: ")));
        let counts = [*objects, *users, instances.len()].map(count);
        [self.result.as_str().to_owned()]
            .into_iter()
            .chain(counts)
            .chain([because.into()])
            .collect()
    }
}

impl fmt::Display for FleetReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_entries =
            |it: &&ClusterImpact| matches!(it.result, Outcome::InUse | Outcome::Undetermined);
        for ClusterImpact { cluster, impact, .. } in self.clusters.iter().filter(has_entries) {
            writeln!(f, "{}", cluster.heading())?;
            write_entries(f, impact)?;
            writeln!(f)?;
        }
        let rows = self.clusters.iter().map(|it| (&it.cluster, it.cells()));
        let table = fleet::table("RESULT\tOBJECTS\tDEPENDENTS\tINSTANCES\tBECAUSE", rows);
        write!(f, "{table}\n{}", self.question)?;

        let all = counted(
            self.clusters.iter().filter(|it| it.cluster.context.is_some()).count(),
            "cluster",
        );
        let all = if self.files.is_some() { format!("{all}, by their manifests") } else { all };
        let using = Vec::from_iter(self.clusters.iter().filter(|it| it.impact.is_in_use()));
        let named = using.iter().filter(|it| it.cluster.context.is_some()).count();
        let is_certain = self.clusters.iter().all(|it| it.result <= Outcome::InUse);
        match (named, is_certain) {
            (0, _) if !using.is_empty() => writeln!(f, " is in use"),
            (0, true) => writeln!(f, " is used in none of {all}"),
            (0, false) => writeln!(f, " may be in use"),
            (_, true) => writeln!(f, " is used in {named} of {all}"),
            (_, false) => writeln!(f, " is used in at least {named} of {all}"),
        }
    }
}

fn as_word<S: serde::Serializer>(outcome: &Outcome, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(outcome.as_str())
}
