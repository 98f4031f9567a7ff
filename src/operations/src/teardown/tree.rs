//! The chain behind a security group: interface, instance, owner. Pure.

use std::fmt;

use machineguard_model::resource::{Ownership, Resource, ResourceKind};
use machineguard_model::text::one_line;
use serde::Serialize;

use super::plan::holders;
use crate::leaks::{Claims, Survey};

const OWNED: &str = "owned";

/// How reports name a resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Label {
    kind: ResourceKind,
    id: String,
    name: String,
}

impl From<&Resource> for Label {
    fn from(resource: &Resource) -> Self {
        Self { kind: resource.kind, id: resource.id.clone(), name: resource.name.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    #[serde(flatten)]
    label: Label,
    #[serde(skip)]
    title: String,
    owner: String,
    held_by: Vec<Holder>,
}

impl Holder {
    pub(super) fn tree(group: &Resource, survey: &Survey, claims: &Claims) -> Self {
        let node = |resource: &Resource, held_by| Self {
            label: resource.into(),
            title: resource.to_string(),
            owner: owner(resource, survey, claims),
            held_by,
        };
        let branch = |holder| {
            let lineage: Vec<&Resource> = survey.lineage(holder).collect();
            lineage.into_iter().rfold(Vec::new(), |behind, link| vec![node(link, behind)])
        };
        node(group, holders(group, survey).flat_map(branch).collect())
    }

    pub fn id(&self) -> &str {
        &self.label.id
    }

    /// By more than the rules between the cluster's own groups, which nearly every cluster has.
    pub fn is_held(&self) -> bool {
        let own_group = |holder: &Self| {
            holder.label.kind == ResourceKind::SecurityGroup && holder.owner == OWNED
        };
        !self.held_by.iter().all(own_group)
    }

    /// Each path from here to a last holder, on one line.
    pub fn chains(&self) -> Vec<String> {
        let here = format!("{} ({})", self.title, self.owner);
        if self.held_by.is_empty() {
            return vec![here];
        }
        let rest = self.held_by.iter().flat_map(Self::chains);
        rest.map(|rest| format!("{here} <- {rest}")).collect()
    }

    fn draw(&self, f: &mut fmt::Formatter<'_>, indent: &str) -> fmt::Result {
        writeln!(f, "{} ({})", self.title, self.owner)?;
        for (index, holder) in self.held_by.iter().enumerate() {
            let last = index + 1 == self.held_by.len();
            let (branch, below) = if last { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            write!(f, "{indent}{branch}")?;
            holder.draw(f, &format!("{indent}{below}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.draw(f, "")
    }
}

fn owner(resource: &Resource, survey: &Survey, claims: &Claims) -> String {
    let mark = match &resource.ownership {
        Ownership::Owned(_) => OWNED.to_owned(),
        Ownership::Foreign(owner) => format!("foreign: {}", one_line(owner)),
        Ownership::Unmarked => "unmarked".to_owned(),
    };
    let tracking = match claims.tracker(resource, survey) {
        Some(object) => format!(", tracked by {object}"),
        None if resource.kind == ResourceKind::Instance && resource.is_owned() => {
            ", untracked".into()
        }
        None => String::new(),
    };
    format!("{mark}{tracking}{}", if resource.protected { ", protected" } else { "" })
}
