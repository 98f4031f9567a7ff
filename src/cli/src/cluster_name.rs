//! How a report names its cluster. Pure.

use std::collections::BTreeSet;
use std::fmt;

use machineguard_model::text::{listed, one_line};
use serde::Serialize;

use crate::engines::ConfiguredEngine;
use crate::gathering::GatheringName;

#[derive(Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterName {
    /// `None` inside a pod, and where no cluster was asked.
    pub context: Option<String>,
    pub infra_id: Option<String>,
    /// What was read in place of the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gathering: Option<GatheringName>,
    /// The ids of the clusters that only an inventory stood for.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub inventories: BTreeSet<String>,
    /// In a fleet, those that lead to the same cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_contexts: Vec<String>,
    /// In a fleet, those of the same cluster whose users it refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused_contexts: Vec<String>,
}

impl ClusterName {
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    /// Takes in the cluster that an engine stands for.
    pub fn add(&mut self, configured: &ConfiguredEngine) {
        let own = configured.name.clone();
        if configured.client.is_some() || configured.credentials.is_some() {
            *self = Self { inventories: std::mem::take(&mut self.inventories), ..own };
        } else {
            self.inventories.extend(own.infra_id);
        }
    }

    /// The context and the id, for a table.
    pub fn cells(&self) -> [String; 2] {
        let ids = listed(self.infra_id.iter().chain(&self.inventories));
        let cell =
            |text: &str| if text.is_empty() { "-".to_owned() } else { one_line(text).into() };
        [cell(self.context.as_deref().unwrap_or_default()), cell(&ids)]
    }

    /// Under a table, which contexts this cluster's row stands for.
    pub fn notes(&self) -> String {
        let note = |contexts: &[String], what: &str| {
            let note =
                format!("Context {} also stands for {}{what}.", self.cells()[0], listed(contexts));
            if contexts.is_empty() { String::new() } else { format!("{}\n", one_line(&note)) }
        };
        note(&self.other_contexts, "") + &note(&self.refused_contexts, ", whose login was refused")
    }

    /// Over its part of a fleet's report.
    pub fn heading(&self) -> String {
        if self.context.is_some() {
            format!("Cluster: {self}")
        } else {
            "Outside these clusters:".to_owned()
        }
    }

    /// For a text report. Empty if nothing is known.
    pub fn line(&self) -> String {
        if self.is_unknown() { String::new() } else { format!("Cluster: {self}\n") }
    }
}

/// `prod-9q4zt (context prod)`.
impl fmt::Display for ClusterName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let own = match (&self.infra_id, &self.context) {
            (Some(id), Some(context)) => Some(format!("{id} (context {context})")),
            (None, Some(context)) => Some(format!("context {context}")),
            (id, None) => id.clone(),
        };
        let recorded = match self.inventories.len() {
            0 => None,
            1 => Some(format!("{} (inventory)", listed(&self.inventories))),
            _ => Some(format!("{} (inventories)", listed(&self.inventories))),
        };
        let gathering = self.gathering.as_ref().map(|it| format!("from the {it}"));
        let parts = Vec::from_iter([own, gathering, recorded].into_iter().flatten());
        out.write_str(&one_line(&parts.join(", ")))
    }
}
