//! The chain behind a security group: interface, instance, owner. Pure.

use std::fmt;

use machineguard_model::resource::{Ownership, Resource, ResourceKind};
use machineguard_model::text::one_line;
use serde::Serialize;

use crate::leaks::{Claims, CloudResources, ResourceName};

const OWNED: &str = "owned";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    #[serde(flatten)]
    name: ResourceName,
    #[serde(skip)]
    title: String,
    owner: String,
    held_by: Vec<Holder>,
}

impl Holder {
    pub(super) fn tree(group: &Resource, cloud: &CloudResources, claims: &Claims) -> Self {
        let node = |resource: &Resource, held_by| Self {
            name: resource.into(),
            title: resource.to_string(),
            owner: owner(resource, cloud, claims),
            held_by,
        };
        let branch = |holder| {
            let chain: Vec<&Resource> = cloud.with_parents(holder).collect();
            chain.into_iter().rfold(Vec::new(), |behind, link| vec![node(link, behind)])
        };
        node(group, cloud.holders(group).flat_map(branch).collect())
    }

    pub fn id(&self) -> &str {
        &self.name.id
    }

    /// By more than the rules between the cluster's own groups, which nearly every cluster has.
    pub fn is_held(&self) -> bool {
        let own_group = |holder: &Self| {
            holder.name.kind == ResourceKind::SecurityGroup && holder.owner == OWNED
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

fn owner(resource: &Resource, cloud: &CloudResources, claims: &Claims) -> String {
    let mark = match &resource.ownership {
        Ownership::Owned(_) => OWNED.to_owned(),
        Ownership::Foreign(owner) => format!("foreign: {}", one_line(owner)),
        Ownership::Unmarked => "unmarked".to_owned(),
    };
    let tracking = match claims.tracked_by(resource, cloud) {
        Some(object) => format!(", tracked by {object}"),
        None if resource.kind == ResourceKind::Instance && resource.is_owned() => {
            ", untracked".into()
        }
        None => String::new(),
    };
    format!("{mark}{tracking}{}", if resource.protected { ", protected" } else { "" })
}
