//! `check PATH…`: each manifest as the admission server would meet it in a `kubectl apply`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::iter;
use std::path::PathBuf;

use anyhow::Context;
use futures::{StreamExt, stream};
use machineguard_cluster::no_kubeconfig;
use machineguard_model::cluster_api::Idle;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{ClusterInfo, Kind, Object};
use machineguard_operations::capacity::StoredAutoscalers;
use machineguard_operations::tenant_objects::TenantObjects;
use rayon::prelude::*;

use super::base::Base;
use super::changes::Change;
use super::duplicates::Duplicates;
use super::manifest_review::{Before, Placed, Review, change_of_linked, review};
use super::policy_warnings::{PolicyWarnings, drop_repeats};
use super::progress::Progress;
use super::report::Report;
use super::reviewer::Reviewer;
use super::{link_gaps, sums};
use crate::engines::ConfiguredEngine;
use crate::fleet::logins::CONCURRENCY;
use crate::manifests::{FilePosition, Manifest, Manifests, ReadError, input};
use crate::project::{Decoded, Project, Sections};
use crate::scaling::{Autoscaler, Scaling};
use crate::stored::{Collection, StoredObjects};

/// A report for each cluster of a fleet that answered, and one of all else.
pub async fn check(
    project: &Project,
    paths: &[PathBuf],
    base: Option<&str>,
    namespace: &str,
    has_policy_flag: bool,
) -> anyhow::Result<(Vec<Report>, Report)> {
    let base = match base {
        Some(revision) => {
            Some(Base::read(revision, paths, project, namespace).await.context("--base")?)
        }
        None => None,
    };
    let progress = Progress::on_stderr();
    let mut run = Run::new(&project.sections, base.as_ref());
    run.owned.resize_with(project.clusters.rows().len(), Report::default);
    for (report, why) in run.owned.iter_mut().zip(project.clusters.unidentified()) {
        report.errors.extend(why.map(|why| ReadError::new(input::CLUSTER_NAME, None, &why)));
    }
    let mut secrets = HashSet::new();
    for mut batch in project.repository.read() {
        secrets.extend(batch.secrets.drain(..).map(|it| it.secret_ref(namespace).to_string()));
        run.check(batch, &progress).await?;
    }

    run.add_sums(namespace).await;
    let Run { mut owned, mut report, policies, .. } = run;
    for (base, earlier) in base.iter().flat_map(|base| iter::repeat(base).zip(base.removed())) {
        let namespace = base.namespace_of(earlier.kind);
        let object =
            Object::new(earlier.kind, earlier.manifest(), namespace, &ClusterInfo::default());
        report.changes.push(Change::removal(&object, FilePosition::start_of(&earlier.file)));
    }
    // A hook that checks the changed files would be told of nearly every exception in the project.
    let reports_unmatched = has_policy_flag || paths.iter().any(|path| path.is_dir());
    let engines = Vec::from_iter(project.sections.engines.iter().flat_map(|it| it.all()));
    report.findings.extend(policies.of_files(&engines, reports_unmatched));
    for engines in &project.sections.engines {
        for (position, configured) in engines.used() {
            let report = owned.get_mut(position).unwrap_or(&mut report);
            report.add_source(configured);
            report.findings.extend(policies.of_stored(configured));
        }
    }
    let files = report.summary.files;
    let conclude = |mut report: Report| {
        report.base = base.as_ref().map(|base| base.revision.clone());
        report.summary.files = files;
        drop_repeats(&mut report.findings);
        report.excuse_missing_secrets(&secrets);
        report.concluded()
    };
    let (owned, report) = (owned.into_iter().map(conclude).collect(), conclude(report));
    let is_unasked = report.errors.iter().any(|error| error.file == input::CLOUD_NAME);
    if project.clusters.count() == 0 && is_unasked {
        anstream::eprintln!(
            "note: {}. Without a cluster, the cloud is asked with your own credentials",
            no_kubeconfig()
        );
    }
    Ok((owned, report))
}

/// What lasts from one batch of manifests to the next.
struct Run<'a> {
    sections: &'a Sections,
    /// By [`Decoded::engine`].
    clusters: BTreeMap<(usize, usize), Cluster<'a>>,
    base: Option<&'a Base>,
    duplicates: Duplicates,
    scaling: Scaling<'a>,
    policies: PolicyWarnings<'a>,
    /// By the position of a fleet's engine.
    owned: Vec<Report>,
    report: Report,
}

struct Cluster<'a> {
    configured: &'a ConfiguredEngine,
    reviewer: Reviewer<'a>,
    stored: StoredObjects,
}

impl<'a> Run<'a> {
    fn new(sections: &'a Sections, base: Option<&'a Base>) -> Self {
        let clusters = sections.all().map(|(key, configured)| {
            let reviewer = Reviewer::new(configured);
            (key, Cluster { configured, reviewer, stored: StoredObjects::default() })
        });
        let (duplicates, scaling, policies, owned, report) = Default::default();
        Self {
            sections,
            clusters: clusters.collect(),
            base,
            duplicates,
            scaling,
            policies,
            owned,
            report,
        }
    }

    async fn check(&mut self, mut batch: Manifests, progress: &Progress) -> anyhow::Result<()> {
        let linked = batch.linked.drain(..).filter(|it| it.kind != Kind::Namespace);
        let (all, sections) = (Vec::from_iter(batch.found.drain(..).chain(linked)), self.sections);
        let all: Vec<_> = all.into_par_iter().map(|it| (sections.decode(&it), it)).collect();
        if self.base.is_none() {
            self.list_stored(&all).await;
        }
        let (found, unjudged): (Vec<_>, Vec<_>) = all.iter().partition(|(it, _)| {
            it.object.kind.is_reviewed() && it.object.idle() != Some(Idle::Placeholder)
        });
        unjudged.into_iter().for_each(|(it, manifest)| self.add_unjudged(it, manifest));
        let found = found
            .into_iter()
            .filter_map(|(it, manifest)| Some((it, manifest, self.clusters.get(&it.engine)?)));
        let found = Vec::from_iter(found);
        self.policies.add_manifests(&batch.policies);
        self.scaling.add_rest(&mut batch);
        self.report.add_unjudged(batch);
        let reviews = progress.each_on_all_cores(&found, |(decoded, manifest, cluster)| {
            review(
                &cluster.reviewer,
                &decoded.object,
                self.before(decoded, manifest, cluster),
                self.placed(manifest),
            )
        });
        for ((decoded, manifest, Cluster { reviewer, configured, .. }), review) in
            found.into_iter().zip(reviews)
        {
            let Review { object, mut verdict, is_update, change, existing } = review?;
            let duplicate =
                self.duplicates.observe(&decoded.object, &manifest.origin, decoded.engine.0);
            // The cluster's own sets may have drawn the same warning.
            let duplicate =
                duplicate.filter(|new| verdict.findings.iter().all(|it| it.rule != new.rule));
            verdict.findings.extend(reviewer.engine.settled(&object, Vec::from_iter(duplicate)));
            self.policies.observe(configured, &object);
            if object.kind != Kind::Machine {
                let (cluster, findings) = ((decoded.engine, *configured), &verdict.findings);
                self.scaling.add_manifest(cluster, (&object, manifest), existing, findings);
            }
            let failures = reviewer.failures(&object, &verdict);
            let placed = self.placed(manifest);
            let report = self.owned.get_mut(decoded.engine.1).unwrap_or(&mut self.report);
            report.add(&object, verdict, &failures, Some(placed));
            report.changes.extend(change);
            report.summary.updates += usize::from(is_update);
            report.summary.secrets_skipped |= reviewer.skips_secrets(&object);
        }
        // Freeing them takes a quarter as long as parsing them did.
        all.into_par_iter().for_each(drop);
        Ok(())
    }

    /// An object that is only read for its links, or a ClusterClass's template.
    fn add_unjudged(
        &mut self,
        decoded @ Decoded { object, engine }: &Decoded,
        manifest: &Manifest,
    ) {
        let Some(cluster) = self.clusters.get(engine) else { return };
        let placed = self.placed(manifest);
        let change = change_of_linked(object, self.before(decoded, manifest, cluster), placed);
        let report = self.owned.get_mut(engine.1).unwrap_or(&mut self.report);
        report.changes.extend(change);
        let left_out = |reason| Unknown::new(Cause::NotCovered, reason);
        if object.kind.is_reviewed() {
            return report.add_left_out(object, left_out(link_gaps::PLACEHOLDER), Some(manifest));
        }
        if link_gaps::has_topology(object) {
            report.add_left_out(object, left_out(link_gaps::TOPOLOGY), Some(manifest));
        }
        let duplicate = self.duplicates.observe(object, &manifest.origin, engine.0);
        let findings = cluster.configured.engine.settled(object, Vec::from_iter(duplicate));
        report.add_linked(object, findings, placed);
    }

    fn placed<'m>(&self, manifest: &'m Manifest) -> Placed<'m>
    where
        'a: 'm,
    {
        Placed { manifest, sections: self.sections, base: self.base }
    }

    /// After the last manifest. The cluster's other sets count, but get no finding.
    async fn add_sums(&mut self, namespace: &str) {
        let (has_sets, scaling) = (!self.scaling.clusters.is_empty(), &mut self.scaling);
        for cluster @ (key, configured) in self.sections.live() {
            let autoscalers = match &configured.client {
                _ if has_sets && !scaling.clusters.contains_key(&key) => continue,
                Some(client) if scaling.has_autoscaler_files() => {
                    StoredAutoscalers::read(client, &configured.namespaces).await
                }
                _ => StoredAutoscalers::default(),
            };
            let sets =
                configured.namespaces.iter().flat_map(|it| configured.engine.view().sets(it));
            let mut objects = Vec::from_iter(sets);
            if let Some(api) = configured.tenants.as_ref().filter(|_| scaling.has_linked(key)) {
                let tenants = TenantObjects::read(api, &configured.engine, []).await;
                objects.extend(tenants.objects.into_iter().map(Into::into));
            }
            scaling.add_stored(cluster, objects, autoscalers);
        }
        let is_written = |autoscaler: &Autoscaler| autoscaler.manifest.is_some();
        let resolutions = scaling.resolve(namespace, |path| self.sections.section_of(path));
        for resolution in resolutions.into_iter().filter(|it| is_written(&it.autoscaler)) {
            let owned = resolution.cluster.and_then(|key| self.owned.get_mut(key.1));
            let cluster = resolution.cluster.and_then(|key| scaling.clusters.get(&key));
            sums::add_resolution(owned.unwrap_or(&mut self.report), cluster, resolution);
        }
        for (key, cluster) in &scaling.clusters {
            let Some(Cluster { reviewer, .. }) = self.clusters.get(key) else { continue };
            let report = self.owned.get_mut(key.1).unwrap_or(&mut self.report);
            sums::add_shortages(report, cluster, |is_written| is_written, reviewer.wait_limit)
                .await;
        }
    }

    async fn list_stored(&mut self, found: &[(Decoded, Manifest)]) {
        let mut wanted: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (Decoded { object, engine }, _) in found {
            wanted.entry(engine).or_default().insert(Collection::of_object(object));
        }
        let listings = self.clusters.iter_mut().filter_map(|(engine, cluster)| {
            let Cluster { configured, stored, .. } = cluster;
            let (client, wanted) = configured.client.as_ref().zip(wanted.remove(engine))?;
            let info = configured.engine.view().info();
            Some(async move { stored.read(client, wanted, &info).await })
        });
        stream::iter(listings).buffer_unordered(CONCURRENCY).collect().await
    }

    fn before<'s>(
        &self,
        decoded: &Decoded,
        manifest: &Manifest,
        cluster: &'s Cluster<'_>,
    ) -> Before<'s> {
        match (self.base, &cluster.configured.client) {
            (Some(base), _) => base.before(manifest, decoded.engine.0),
            (None, Some(_)) => match cluster.stored.get(&decoded.object) {
                Ok(stored) => stored.map_or(Before::Absent, Before::Stored),
                Err(reason) => Before::Unknown(reason.to_owned()),
            },
            (None, None) => Before::NotAsked,
        }
    }
}
