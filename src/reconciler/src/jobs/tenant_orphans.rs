//! Reports what the clusters of Cluster API and HyperShift have leaked. It never deletes.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use machineguard_operations::Context;
use machineguard_operations::leaks::{
    CLUSTER_API_ORIGIN, Gap, Searched, TenantLeak, search_tenants,
};
use machineguard_process::metrics::register;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::orphans::{KINDS, MAX_ANNOUNCED, SWEEP_TOPIC};
use crate::failures::Failures;
use crate::job::{Incomplete, Job};

type Gauges = Family<Vec<(&'static str, String)>, Gauge>;

pub struct TenantOrphans {
    min_age: Duration,
    found: Gauges,
    incomplete: Gauges,
}

impl TenantOrphans {
    pub fn new(min_age: Duration, registry: &mut Registry) -> Self {
        let help = "1 while a cluster's cloud cannot be searched in full";
        Self {
            min_age,
            found: register(registry, "tenant_orphans", "Orphans of a cluster at the last search"),
            incomplete: register(registry, "tenant_orphan_search_incomplete", help),
        }
    }

    fn count(&self, searched: &Searched) {
        let Searched { cluster, gaps, .. } = searched;
        let labels = vec![
            ("tenant_namespace", cluster.metadata.namespace.clone()),
            ("cluster", cluster.name().to_owned()),
            ("family", cluster.kind.family().as_str().to_owned()),
        ];
        self.incomplete.get_or_create(&labels).set((!gaps.is_empty()).into());
        // A zero would read as clean.
        for kind in KINDS.into_iter().filter(|it| gaps.is_empty() || searched.count(*it) > 0) {
            let labels = [&labels[..], &[("kind", kind.as_str().to_owned())]].concat();
            self.found
                .get_or_create(&labels)
                .set(searched.count(kind).try_into().unwrap_or(i64::MAX));
        }
    }
}

#[async_trait]
impl Job for TenantOrphans {
    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let own_id = cx.cluster_info().infra_id.clone().filter(|_| !cx.namespaces.is_empty());
        let (mut clusters, unlisted) = search_tenants(cx.tenants(), own_id.as_deref()).await;
        self.found.clear();
        self.incomplete.clear();
        for searched in &mut clusters {
            searched.drop_young(self.min_age, Timestamp::now());
            self.count(searched);
        }
        let (mut failures, mut gaps) = (Failures::from_iter(unlisted), Vec::new());
        for searched in &clusters {
            let (cluster, failed) = (&searched.cluster, failure(searched));
            let (kind, namespace) = (cluster.kind.as_str(), &cluster.metadata.namespace);
            gaps.extend(
                failed.iter().map(|why| format!("{kind} {namespace}/{}: {why}", cluster.name())),
            );
            failures.add(announce(cx, searched, failed.as_deref()).await);
        }
        failures.into_result()?;
        Incomplete::unless_empty(&gaps)
    }
}

/// A pause, or another cloud, is nothing to warn of.
fn failure(searched: &Searched) -> Option<String> {
    let failed = searched.gaps.iter().filter(|gap| matches!(gap, Gap::Failed(_)));
    Some(Vec::from_iter(failed.map(Gap::to_string)).join("; ")).filter(|it| !it.is_empty())
}

async fn announce(
    cx: &Context,
    Searched { cluster, leaks, gaps, .. }: &Searched,
    failure: Option<&str>,
) -> Result<(), machineguard_cluster::Error> {
    for TenantLeak { leak, place, .. } in leaks.iter().take(MAX_ANNOUNCED) {
        let (resource, evidence) = (&leak.resource, &leak.evidence);
        let message =
            format!("{resource} in {place}: {evidence}. Not deleted: {CLUSTER_API_ORIGIN}");
        cx.events_of(cluster, &format!("orphan-{}", resource.id))
            .warn("OrphanFound", &message)
            .await?;
    }
    let events = cx.events_of(cluster, SWEEP_TOPIC);
    match failure {
        Some(why) => events.warn("OrphanSweepPartial", why).await,
        None if gaps.is_empty() => {
            events.resolve("OrphanSweepSucceeded", "the sweep works again").await
        }
        None => Ok(()),
    }
}
