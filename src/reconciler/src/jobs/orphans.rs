//! Reports what the cluster has leaked in its cloud and, when asked to, deletes it.

use async_trait::async_trait;
use jiff::Timestamp;
use machineguard_model::resource::ResourceKind;
use machineguard_operations::Context;
use machineguard_operations::leaks::{
    Error, Guards, KeepReason, LeakOutcome, SearchScope, Sweep, Sweeper, UnlistedKind,
};
use machineguard_process::metrics::register;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::Mutex;

use crate::args::{LeakAction, OrphanArgs};
use crate::job::{Job, Skipped};

pub(super) const SWEEP_TOPIC: &str = "orphans";
/// The gauge has the full count.
pub(super) const MAX_ANNOUNCED: usize = 50;
pub(super) const KINDS: [ResourceKind; 4] =
    [ResourceKind::Instance, ResourceKind::Trunk, ResourceKind::Interface, ResourceKind::Volume];

type ByKind<M> = Family<[(&'static str, &'static str); 1], M>;

pub struct Orphans {
    sweeper: Mutex<Sweeper>,
    found: ByKind<Gauge>,
    deleted: ByKind<Counter>,
    failures: Counter,
}

impl Orphans {
    pub fn new(args: &OrphanArgs, registry: &mut Registry) -> Self {
        let guards = Guards {
            delete: args.orphans == LeakAction::Delete,
            min_age: args.orphan_min_age,
            sightings: args.orphan_sightings,
            max_deletions: args.orphan_max_deletions,
        };
        Self {
            sweeper: Mutex::new(Sweeper::new(guards)),
            found: register(registry, "orphans", "Orphans at the last complete sweep"),
            deleted: register(registry, "orphans_deleted", "Deletions accepted"),
            failures: register(registry, "orphan_sweep_failures", "Sweeps stopped by an error"),
        }
    }

    async fn sweep(&self, cx: &Context) -> Result<Sweep, Error> {
        let mut sweeper = self.sweeper.lock().await;
        if let Some(failure) = cx.cluster.infrastructure_failure() {
            sweeper.forget();
            return Err(Error::Cluster { what: "Infrastructure", reason: failure.to_string() });
        }
        let claim_source = cx.claim_source();
        let scope = SearchScope::of_cluster(&cx.engine, &claim_source)
            .await
            .inspect_err(|_| sweeper.forget())?;
        sweeper.sweep(&scope, &claim_source, Timestamp::now()).await
    }

    fn count(&self, Sweep { leaks, unlisted, .. }: &Sweep) {
        for kind in KINDS {
            let of_kind = leaks.iter().filter(|outcome| outcome.leak.resource.kind == kind);
            let kept = of_kind.clone().filter(|outcome| outcome.keep_reason.is_some()).count();
            let label = [("kind", kind.as_str())];
            // A zero would read as clean. Where instances are out of sight, so is everything.
            let hides = |it: &UnlistedKind| it.kind == kind || it.kind == ResourceKind::Instance;
            if kept == 0 && unlisted.iter().any(hides) {
                self.found.remove(&label);
            } else {
                self.found.get_or_create(&label).set(kept.try_into().unwrap_or(i64::MAX));
            }
            self.deleted.get_or_create(&label).inc_by((of_kind.count() - kept) as u64);
        }
    }
}

#[async_trait]
impl Job for Orphans {
    async fn pass(&self, cx: &Context) -> anyhow::Result<()> {
        let Sweep { leaks, unlisted, error } = match self.sweep(cx).await {
            Ok(sweep) => {
                self.count(&sweep);
                sweep
            }
            // Usual on other platforms. No gauge is set, so nothing reads as clean.
            Err(reason @ Error::NoAccount) => return Err(Skipped(reason.to_string()).into()),
            Err(error) => Sweep { leaks: Vec::new(), unlisted: Vec::new(), error: Some(error) },
        };
        for instances in unlisted.iter().filter(|it| it.kind == ResourceKind::Instance) {
            tracing::warn!("{instances}");
        }
        self.failures.inc_by(error.is_some().into());
        let announced = announce(cx, &leaks, &unlisted, error.as_ref()).await;
        error.map_or_else(|| Ok(announced?), |error| Err(error.into()))
    }
}

async fn announce(
    cx: &Context,
    leaks: &[LeakOutcome],
    unlisted: &[UnlistedKind],
    error: Option<&Error>,
) -> Result<(), machineguard_cluster::Error> {
    for (index, LeakOutcome { leak, keep_reason }) in leaks.iter().enumerate() {
        let events = cx.cluster_events(&format!("orphan-{}", leak.resource.id));
        let found = format!("{}: {}", leak.resource, leak.evidence);
        let message = match keep_reason {
            None => {
                events.inform("OrphanDeleted", &found).await?;
                continue;
            }
            Some(_) if index >= MAX_ANNOUNCED => continue,
            Some(KeepReason::ReportOnly) => found,
            Some(keep_reason) => format!("{found}. Not deleted: {keep_reason}"),
        };
        events.warn("OrphanFound", &message).await?;
    }
    let events = cx.cluster_events(SWEEP_TOPIC);
    match error {
        Some(error) => events.warn("OrphanSweepFailed", &error.to_string()).await,
        None if !unlisted.is_empty() => {
            let unlisted: Vec<String> = unlisted.iter().map(UnlistedKind::to_string).collect();
            events.warn("OrphanSweepPartial", &unlisted.join("; ")).await
        }
        None => events.resolve("OrphanSweepSucceeded", "the sweep works again").await,
    }
}
