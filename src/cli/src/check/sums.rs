//! What `check` says of sets and autoscalers taken together.

use std::sync::Arc;

use machineguard_engine::WaitLimit;
use machineguard_model::autoscaling::MACHINE_AUTOSCALER;
use machineguard_model::facts::Cause;
use machineguard_model::{Action, Finding, Kind, Object};
use serde_json::json;

use super::finding::{ObjectField, ReportedFinding};
use super::report::{Report, Unchecked};
use crate::scaling::{Autoscaler, Cluster, Entry, Resolution};

/// Whether an autoscaler's target is sound. `cluster` has the policies.
pub fn add_resolution(report: &mut Report, cluster: Option<&Cluster<'_>>, resolution: Resolution) {
    let Resolution { autoscaler, fault, .. } = resolution;
    report.summary.objects += 1;
    match (fault, cluster) {
        (Ok(Some(finding)), Some(cluster)) => {
            // A policy matches sets, so the finding is that of the set which was meant.
            let (metadata, target) = (&autoscaler.spec.metadata, &autoscaler.spec.target);
            let raw = json!({"metadata": {"name": target.name, "labels": metadata.labels}});
            let info = cluster.configured.engine.view().info();
            let set = Object::new(Kind::MachineSet, raw, &metadata.namespace, &info);
            add(report, cluster, || set.into(), field_of(&autoscaler, &finding.field), finding);
        }
        (Ok(_), _) => {}
        (Err(reason), _) => report.unchecked.push(Unchecked {
            place: field_of(&autoscaler, "spec.scaleTargetRef"),
            cause: Cause::NotCovered.as_str(),
            reason: reason.to_owned(),
        }),
    }
}

/// Warns of the manifests whose replicas do not fit together, and of each maximum that cannot be
/// reached. `is_reported` chooses among the maxima, by whether each is in a file.
pub async fn add_shortages(
    report: &mut Report,
    cluster: &Cluster<'_>,
    is_reported: fn(bool) -> bool,
    wait_limit: WaitLimit,
) {
    let entries = || cluster.entries.iter();
    let has_growth = entries().any(|it| it.written().is_some() && it.lacks_machines());
    // An unread ClusterAutoscaler may keep the sets from their maxima.
    let maximum_of = |entry: &Entry| {
        let place = match &entry.autoscaler {
            Some(autoscaler) => field_of(autoscaler, "spec.maxReplicas"),
            None => ObjectField {
                object: entry.id.clone(),
                field: entry.maximum_field.clone()?,
                position: entry.written().and_then(|it| it.maximum_at.clone()),
            },
        };
        is_reported(place.position.is_some()).then_some(place)
    };
    let has_maxima = entries().any(|it| maximum_of(it).is_some())
        && cluster.stored.gaps.iter().all(|(kind, _)| *kind == MACHINE_AUTOSCALER);
    if !has_growth && !has_maxima {
        return;
    }
    let census = cluster.census(false, wait_limit).await;
    for (index, finding) in census.shortages_at_replicas() {
        let Some(entry) = cluster.entries.get(index) else { continue };
        if let Some(written) = entry.written().filter(|it| !it.reported_by.contains(&finding.rule))
        {
            let (field, position) = (finding.field.clone(), Some(written.replicas_at.clone()));
            let place = ObjectField { object: entry.id.clone(), field, position };
            add(report, cluster, || cluster.object(entry), place, finding);
        }
    }
    if !has_maxima {
        return;
    }
    for (index, finding) in census.shortages_at_maxima() {
        let Some(entry) = cluster.entries.get(index) else { continue };
        if let Some(place) = maximum_of(entry) {
            let finding = Finding { field: place.field.clone(), ..finding };
            add(report, cluster, || cluster.object(entry), place, finding);
        }
    }
}

/// A failure to list them matters only if a set shows that there are some.
pub fn add_unlisted_autoscalers(report: &mut Report, cluster: &Cluster<'_>) {
    let mut gaps = cluster.stored.gaps.iter();
    let Some((kind, why)) = gaps.find(|(kind, _)| *kind == MACHINE_AUTOSCALER) else { return };
    let unread = cluster.entries.iter().filter(|it| it.autoscaler.is_none());
    for set in unread.map(|it| cluster.object(it)).filter(|it| it.annotated_maximum().is_some()) {
        report.unchecked.push(Unchecked {
            place: ObjectField::new(&set, "spec.replicas".to_owned(), None),
            cause: Cause::NotPermitted.as_str(),
            reason: format!("cannot read its {kind}: {why}"),
        });
    }
}

fn field_of(autoscaler: &Autoscaler, field: &str) -> ObjectField {
    let position = autoscaler.position(field);
    ObjectField { object: autoscaler.id(), field: field.to_owned(), position }
}

fn add(
    report: &mut Report,
    cluster: &Cluster<'_>,
    set: impl FnOnce() -> Arc<Object>,
    at: ObjectField,
    finding: Finding,
) {
    let engine = &cluster.configured.engine;
    // Only a policy needs the set, which has to be parsed again.
    let settled = match engine.policies().iter().next() {
        Some(_) => engine.settled(&set(), vec![finding]).pop(),
        None => Some(finding),
    };
    if let Some(finding) = settled {
        let all = if finding.action == Action::Audit {
            &mut report.audited
        } else {
            &mut report.findings
        };
        all.push(ReportedFinding::at(at, finding));
    }
}
