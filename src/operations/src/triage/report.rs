//! The result of a triage. Pure.

use std::collections::BTreeMap;

use machineguard_model::{Family, Kind};
use serde::Serialize;

use super::diagnosed::Diagnosed;
use super::{Group, Subject};
use crate::diagnosis::{Cause, Stage};

/// Of the cluster, or of several objects.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub causes: Vec<Group>,
    /// Machines that are provisioning or deleting, and have not been for long. Then their sets, if
    /// those are below their replicas.
    pub in_progress: Vec<Subject>,
    pub examined: Examined,
    pub not_examined: Vec<NotExamined>,
    /// What no run can examine, and so does not count as a gap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub out_of_reach: Option<&'static str>,
}

pub(super) const WORKLOAD_CLUSTERS: &str = "The Nodes and pods of workload clusters are out of reach. Only what Cluster API records of them was read.";

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Examined {
    pub machines: usize,
    pub machine_sets: usize,
    pub control_plane_machine_sets: usize,
    /// Those that were named, and have no Machine.
    pub nodes: usize,
    /// Cluster API's and HyperShift's objects, by kind.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tenant_objects: BTreeMap<Kind, usize>,
    /// What else was read in full, in words.
    pub cluster: Vec<&'static str>,
}

#[derive(Debug, Serialize)]
pub struct NotExamined {
    pub message: String,
    /// Empty if it concerns the whole cluster.
    pub objects: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineReport {
    pub machine: String,
    /// `None` for the Machine API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<Family>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub out_of_reach: Option<&'static str>,
    pub stage: Option<Stage>,
    pub causes: Vec<Cause>,
    /// Its instance or its Node, whatever its phase.
    #[serde(skip)]
    pub is_down: bool,
}

impl NotExamined {
    /// Each reason once.
    pub(super) fn of(cluster: &[Cause], objects: &[Diagnosed<'_>]) -> Vec<Self> {
        // One Machine's report leaves this to the refusal. Here, it would vouch for the instances.
        let hidden = Cause::not_checked("Instances and specs", "the cloud refuses the credentials");
        let own = objects.iter().flat_map(|it| {
            let is_refused = it.causes.iter().any(|cause| cause.id == "credentials-refused");
            let causes = it.not_checked.iter().chain(is_refused.then_some(&hidden));
            causes.map(move |cause| (cause, Some(it)))
        });
        let mut by_message: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (cause, of) in cluster.iter().map(|cause| (cause, None)).chain(own) {
            let names = by_message.entry(&cause.root.summary).or_default();
            names.extend(of.map(|it| it.object.name().to_owned()));
        }
        let entry = |(message, objects): (&str, _)| Self { message: message.to_owned(), objects };
        by_message.into_iter().map(entry).collect()
    }
}

impl MachineReport {
    /// `cluster` is what could not be read of the controllers and the webhook.
    pub(super) fn new(machine: Diagnosed<'_>, cluster: Vec<Cause>) -> Self {
        let is_down = !machine.is_ready();
        let is_in_doubt = machine.is_unexplained() && !cluster.is_empty();
        let Diagnosed { object, mut causes, symptoms, mut not_checked, .. } = machine;
        // They keep their ids, which scripts look for.
        let is_explained = !symptoms.is_empty();
        causes.extend(symptoms.into_iter().map(|cause| Cause { next: None, ..cause }));
        if is_explained || is_in_doubt {
            for cause in causes.iter_mut().filter(|cause| cause.id == "controller") {
                "The Machine waits for the machine controller.".clone_into(&mut cause.message);
            }
        }
        if is_in_doubt {
            not_checked.extend(cluster);
        }
        causes.extend(not_checked);
        let family = object.cluster_api().map(|_| object.kind.family());
        let out_of_reach = family.map(|_| WORKLOAD_CLUSTERS);
        Self {
            machine: object.name().to_owned(),
            family,
            out_of_reach,
            stage: Stage::of(object),
            causes,
            is_down,
        }
    }
}
