//! From each object's causes to each cause's objects. Pure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use machineguard_model::{Family, Source};
use serde::Serialize;

use super::TargetKind;
use super::diagnosed::QUOTA;
use crate::diagnosis::{Cause, Evidence};

const MAX_EVIDENCE: usize = 4;

/// How an object suffers from a cause, from the worst to the mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// It was running, and its instance or its Node is not.
    NotReady,
    Failed,
    Provisioning,
    Deleting,
    BelowReplicas,
    CannotBeRebuilt,
    CannotLaunch,
    /// It runs all the same.
    Running,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub kind: TargetKind,
    /// `None` for the Machine API, and for a Node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<Family>,
    /// `None` for a Node.
    pub namespace: Option<String>,
    pub name: String,
    pub control_plane: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<Replicas>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Replicas {
    pub ready: usize,
    pub wanted: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Affected {
    #[serde(flatten)]
    pub subject: Subject,
    pub effect: Effect,
    /// Its own, where that is not the group's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// One root cause.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    pub id: &'static str,
    pub message: String,
    pub control_plane: bool,
    pub affects: Vec<Affected>,
    pub evidence: Vec<Evidence>,
    /// For the first of `affects`.
    pub next: Option<String>,
    /// The object and field to edit, for the first of `affects`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    #[serde(skip)]
    stops_all: bool,
}

/// By the key of the root.
#[derive(Default)]
pub(super) struct Groups(BTreeMap<String, Members>);

#[derive(Default)]
struct Members {
    /// What was found of the cluster, and not of an object.
    causes: Vec<Cause>,
    objects: Vec<(Subject, Effect, Option<Cause>)>,
    stops_all: bool,
}

impl Subject {
    fn key(&self) -> (TargetKind, Option<&str>, &str) {
        (self.kind, self.namespace.as_deref(), &self.name)
    }
}

impl Groups {
    pub fn add(&mut self, subject: &Subject, effect: Effect, cause: &Cause) {
        self.members(cause).objects.push((subject.clone(), effect, Some(cause.clone())));
    }

    /// For a set, which adds nothing to what its Machine's cause says.
    pub fn join(&mut self, subject: &Subject, effect: Effect, cause: &Cause) {
        self.members(cause).objects.push((subject.clone(), effect, None));
    }

    /// It is listed even if it affects no object yet.
    pub fn add_of_cluster(&mut self, cause: &Cause, stops_all: bool) {
        let members = self.members(cause);
        members.causes.push(cause.clone());
        members.stops_all |= stops_all;
    }

    /// The control plane first, then what stops all Machines, then by how bad and how widespread.
    pub fn ranked(self) -> Vec<Group> {
        let mut groups: Vec<_> = self.0.into_values().filter_map(Members::into_group).collect();
        groups.sort_by_key(|group| {
            let affects = group.affects.iter();
            let alike = affects.filter(|it| it.subject.control_plane || !group.control_plane);
            let worst = alike.map(|it| it.effect).min().unwrap_or(Effect::Running);
            let stops_all = group.stops_all && !group.control_plane;
            (!group.control_plane, !stops_all, worst, Reverse(group.affects.len()))
        });
        groups
    }

    fn members(&mut self, cause: &Cause) -> &mut Members {
        self.0.entry(cause.root.key.clone()).or_default()
    }
}

impl Members {
    fn into_group(mut self) -> Option<Group> {
        self.objects.sort_by_key(|(subject, effect, _)| (!subject.control_plane, *effect));
        let own =
            || self.objects.iter().filter_map(|(subject, _, it)| Some((subject, it.as_ref()?)));
        let causes: Vec<_> = own().map(|(_, cause)| cause).chain(&self.causes).collect();
        let first = causes.first()?;
        // An object's further causes with this root are its controller's words for the first.
        let mut seen = HashSet::new();
        let leading = own().filter(|(it, _)| seen.insert(it.key())).map(|(_, cause)| cause);
        let is_unanimous = leading.chain(&self.causes).all(|cause| cause.message == first.message);
        let message = if is_unanimous { &first.message } else { &first.root.summary };
        // Forty Machines have forty Events, which differ in their names and ids.
        let mut sources = HashSet::new();
        let evidence = (causes.iter().flat_map(|cause| &cause.evidence))
            .filter(|it| sources.insert(&it.source) && !it.is_said_in(message));
        let next = causes.iter().find_map(|cause| cause.next.clone());
        let mut seen = HashSet::new();
        let affects: Vec<_> = (self.objects.iter())
            .filter(|(it, ..)| seen.insert(it.key()))
            .map(|(subject, effect, cause)| Affected {
                subject: subject.clone(),
                effect: *effect,
                next: cause
                    .as_ref()
                    .and_then(|it| it.next.clone())
                    .filter(|it| Some(it) != next.as_ref()),
            })
            .collect();
        // A full quota would always come first, though no master waits for it.
        let is_of_control_plane = |it: &Affected| {
            it.subject.control_plane && (first.id != QUOTA || it.effect <= Effect::BelowReplicas)
        };
        Some(Group {
            id: first.id,
            message: message.clone(),
            control_plane: affects.iter().any(is_of_control_plane),
            evidence: evidence.take(MAX_EVIDENCE).cloned().collect(),
            source: first.source.clone(),
            stops_all: self.stops_all,
            affects,
            next,
        })
    }
}

#[cfg(test)]
mod tests {
    use machineguard_model::Kind;

    use super::*;

    fn machine(name: &str) -> Subject {
        Subject {
            family: None,
            kind: TargetKind::Api(Kind::Machine),
            namespace: Some("n".to_owned()),
            name: name.to_owned(),
            control_plane: name.starts_with("master"),
            replicas: None,
        }
    }

    #[test]
    fn forty_machines_are_one_entry_after_the_control_plane_and_what_stops_all() {
        let mut groups = Groups::default();
        for name in (0..40).map(|number| format!("w-{number}")) {
            let cause = Cause::new("image", format!("{name} has none"))
                .shared_as("rhcos", "It is gone.")
                .citing("Event", &format!("{name} failed"))
                .then(format!("mend {name}"));
            groups.add(&machine(&name), Effect::Failed, &cause);
        }
        groups.add_of_cluster(&Cause::new("crash", ""), true);
        groups.add(&machine("master-0"), Effect::CannotBeRebuilt, &Cause::new("rebuild", ""));
        groups.add(&machine("master-1"), Effect::NotReady, &Cause::new("stopped", ""));
        let ranked = groups.ranked();
        let ids: Vec<_> = ranked.iter().map(|group| group.id).collect();
        assert_eq!(ids, ["stopped", "rebuild", "crash", "image"]);
        let Group { message, affects, evidence, next, .. } = &ranked[3];
        assert_eq!((message.as_str(), affects.len(), evidence.len()), ("It is gone.", 40, 1));
        assert_eq!(
            [next.as_deref(), affects[1].next.as_deref()],
            [Some("mend w-0"), Some("mend w-1")]
        );
    }
}
