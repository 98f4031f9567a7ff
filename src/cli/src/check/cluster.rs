//! `check` without a path: the cluster's own objects, as they are stored.

use std::collections::HashMap;

use machineguard_cluster::ClusterArgs;
use machineguard_engine::Verdict;
use machineguard_model::cluster_api::Idle;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::{Action, Finding, Kind, Object};
use machineguard_operations::audit::{is_among, is_in_the_past};
use machineguard_operations::capacity::{Shortages, StoredAutoscalers};
use machineguard_operations::instances::Instances;

use super::progress::Progress;
use super::readiness::Readiness;
use super::report::Report;
use super::reviewer::Reviewer;
use super::shared_faults::SharedFaults;
use super::tenants::Tenants;
use super::{link_gaps, policy_warnings, sums};
use crate::connected_cluster::ConnectedCluster;
use crate::engines::EngineBuilder;
use crate::manifests::ReadError;
use crate::manifests::input::CLUSTER_NAME;
use crate::scaling::Scaling;
use crate::stored::StoredObjects;

/// A stored object under the policies, and what would become of a launch from it.
struct Audit<'a> {
    object: &'a Object,
    verdict: Verdict,
    forecast: Verdict,
    /// That its instance is down, whatever the policies say.
    down: Option<Finding>,
}

pub async fn check(
    builder: &EngineBuilder<'_>,
    cluster: &ConnectedCluster,
    flags: &ClusterArgs,
) -> Report {
    let namespaces = cluster.namespaces(flags);
    let (mut configured, progress) = (builder.live(cluster), Progress::on_stderr());
    progress.show("Reading the cluster");
    let mut stored = StoredObjects::default();
    let info = configured.engine.view().info();
    let (mut tenants, (), autoscalers) = futures::join!(
        Tenants::read(cluster, &configured.engine, flags),
        stored.read_all(&cluster.client, namespaces, &info),
        StoredAutoscalers::read(&cluster.client, namespaces)
    );
    tenants.note_unread(cluster, flags, stored.objects()).await;
    configured.read_failures.extend(stored.ungathered());
    let reviewer = Reviewer::new(&configured);
    let mut report = audit_all(&reviewer, &stored, &tenants, namespaces, &progress).await;
    if !stored.unlisted().contains(&Kind::MachineSet) {
        let mut scaling = Scaling::default();
        let objects = stored.objects().chain(&tenants.objects);
        scaling.add_stored(((0, 0), &configured), objects, autoscalers);
        for resolution in scaling.resolve("", |_| 0) {
            sums::add_resolution(&mut report, scaling.clusters.values().next(), resolution);
        }
        for cluster in scaling.clusters.values() {
            sums::add_shortages(&mut report, cluster, |_| true, reviewer.wait_limit).await;
            sums::add_unlisted_autoscalers(&mut report, cluster);
        }
    }
    let is_whole = stored.failures().next().is_none() && tenants.unlisted.is_empty();
    let objects = is_whole.then(|| stored.objects().chain(&tenants.objects));
    report.findings.extend(policy_warnings::of_cluster(&configured, objects));
    report.summary.secrets_skipped = cluster.name.gathering.is_some();
    (report.not_examined, report.has_other_kinds) = (tenants.not_examined, tenants.has_other_kinds);
    report.add_source(&configured);
    report.concluded()
}

async fn audit_all(
    reviewer: &Reviewer<'_>,
    stored: &StoredObjects,
    tenants: &Tenants,
    namespaces: &[String],
    progress: &Progress,
) -> Report {
    // Neither of these launches anything.
    let (inactive, mut objects): (Vec<_>, Vec<_>) =
        stored.objects().partition(|object| object.is_deleting() || object.is_paused());
    objects.sort_by_key(|object| object.kind == Kind::Machine);
    progress.show("Asking about the instances");
    let instances = Instances::list(reviewer.engine, objects.iter().copied().collect()).await;
    let shortages = Shortages::read(reviewer.engine, namespaces, reviewer.wait_limit).await;
    let audits = progress.each(&objects, |it| audit(reviewer, &instances, &shortages, it)).await;

    let mut report = Report::default();
    let linked = audit_linked(reviewer, tenants, &mut report, progress).await;
    let sets = audits.iter().filter(|set| set.object.kind == Kind::MachineSet);
    let sets: HashMap<_, _> = sets
        .map(|set| ((set.object.metadata.namespace.as_str(), set.object.name()), set))
        .collect();
    for audit in &audits {
        let failures =
            [&audit.verdict, &audit.forecast].map(|it| reviewer.failures(audit.object, it));
        let set = audit.object.owner().filter(|(kind, _)| *kind == Kind::MachineSet);
        let set = set.and_then(|(_, name)| sets.get(&(&audit.object.metadata.namespace, name)));
        report.add(audit.object, own_verdict(audit, set.copied()), &failures.concat(), None);
    }
    report.errors.extend(stored.failures().map(|why| ReadError::new(CLUSTER_NAME, None, why)));
    let forecasts = audits.iter().chain(&linked).map(|audit| (audit.object, Some(&audit.forecast)));
    let forecasts = Vec::from_iter(forecasts.chain(inactive.iter().map(|object| (*object, None))));
    let mut unlisted = stored.unlisted();
    unlisted.extend(tenants.unlisted.iter().map(|it| it.kind));
    let down = audits.iter().filter_map(|audit| Some((audit.object, audit.down.as_ref()?)));
    report.readiness = Some(Readiness::new(&forecasts, &unlisted).with_instances_down(down));
    report
}

async fn audit_linked<'a>(
    reviewer: &Reviewer<'_>,
    tenants: &'a Tenants,
    report: &mut Report,
    progress: &Progress,
) -> Vec<Audit<'a>> {
    report
        .errors
        .extend(tenants.unlisted.iter().map(|why| ReadError::new(CLUSTER_NAME, None, why)));
    let mut objects = Vec::new();
    for object in tenants.objects.iter().filter(|it| !it.is_deleting()) {
        // They launch nothing, and a cluster keeps them for good, so they fail no `--strict`.
        match object.idle() {
            Some(Idle::Placeholder) => {
                let why = Unknown::new(Cause::Unsupported, link_gaps::PLACEHOLDER);
                report.add_left_out(object, why, None);
            }
            Some(Idle::Unused) if object.broken_links().is_empty() => {
                let why = Unknown::new(Cause::Unsupported, "nothing uses the template");
                report.add_left_out(object, why, None);
            }
            Some(Idle::Superseded) => {}
            _ => objects.push(object),
        }
    }
    if objects.is_empty() {
        return Vec::new();
    }
    let instances = Instances::list(reviewer.engine, objects.iter().copied().collect()).await;
    let shortages = Shortages::among(reviewer.engine, &tenants.objects, reviewer.wait_limit).await;
    let audits = progress.each(&objects, |it| audit(reviewer, &instances, &shortages, it)).await;
    let shared = SharedFaults::new(audits.iter().map(|it| (it.object, &it.verdict)));
    for Audit { object, verdict, forecast, down } in &audits {
        let failures = [verdict, forecast].map(|it| reviewer.failures(object, it));
        let own = shared.own(object, verdict, down.as_ref().map(|it| &*it.rule));
        report.add(object, own, &failures.concat(), None);
    }
    audits
}

async fn audit<'a>(
    reviewer: &Reviewer<'_>,
    instances: &Instances<'_>,
    shortages: &Shortages,
    object: &'a Object,
) -> Audit<'a> {
    let (mut verdict, mut forecast, quota) = futures::join!(
        reviewer.as_stored(object),
        reviewer.forecast(object),
        reviewer.quota(object, shortages)
    );
    let dry_run = reviewer.dry_run(object, &forecast).await;
    let instance = reviewer.instance(object, instances).await;
    for Verdict { findings, unchecked } in [dry_run.clone(), quota.clone(), instance.clone()] {
        verdict.extend(Verdict { findings: reviewer.engine.settled(object, findings), unchecked });
    }
    forecast.extend(dry_run);
    forecast.extend(quota);
    Audit { object, verdict, forecast, down: instance.findings.into_iter().next() }
}

/// What a MachineSet's Machines have in common with it is said once, on the set.
fn own_verdict(machine: &Audit<'_>, set: Option<&Audit<'_>>) -> Verdict {
    let mut own = machine.verdict.clone();
    let Some(set) = set else { return own };
    own.findings.retain(|finding| !is_among(finding, &set.verdict.findings));
    let [machine, set] = [machine, set].map(|it| (it.object, &it.forecast));
    for finding in own.findings.iter_mut().filter(|it| is_in_the_past(it, machine, set)) {
        finding.action = Action::Audit;
        finding.remedy =
            "Nothing: it runs, and its MachineSet would not launch it so again.".into();
    }
    own
}
