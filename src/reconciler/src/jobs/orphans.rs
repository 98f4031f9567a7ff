//! Reports what the cluster has leaked in its cloud and, when asked to, deletes it.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use machineguard_model::resource::ResourceKind;
use machineguard_operations::leaks::{
    ClusterClaimSource, Error, Guards, KeepReason, SearchScope, Sighted, Sweep, Sweeper,
    UnlistedKind,
};
use machineguard_process::flags::duration;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::Mutex;

use super::{Job, Skipped};
use crate::context::Context;

const SWEEP_TOPIC: &str = "orphans";
/// The gauge has the full count.
const MAX_ANNOUNCED: usize = 50;
const KINDS: [ResourceKind; 4] =
    [ResourceKind::Instance, ResourceKind::Trunk, ResourceKind::Interface, ResourceKind::Volume];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Treatment {
    Report,
    Delete,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Leaks")]
pub struct OrphanArgs {
    /// What to do with cloud resources that nothing accounts for. --once never deletes
    #[arg(long, env = "MACHINEGUARD_ORPHANS", value_name = "ACTION", default_value = "report")]
    orphans: Treatment,

    /// Younger resources are neither reported nor deleted
    #[arg(long, env = "MACHINEGUARD_ORPHAN_MIN_AGE", value_name = "DURATION", default_value = "1h", value_parser = duration)]
    orphan_min_age: Duration,

    /// How many successive sweeps must see an orphan before it is deleted
    #[arg(long, env = "MACHINEGUARD_ORPHAN_SIGHTINGS", value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(2..))]
    orphan_sightings: u32,

    /// The most deletions in one sweep
    #[arg(long, env = "MACHINEGUARD_ORPHAN_MAX_DELETIONS", value_name = "N", default_value_t = 5)]
    pub orphan_max_deletions: usize,
}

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
            delete: args.orphans == Treatment::Delete,
            min_age: args.orphan_min_age,
            sightings: args.orphan_sightings,
            max_deletions: args.orphan_max_deletions,
        };
        let (found, deleted, failures) = Default::default();
        let job = Self { sweeper: Mutex::new(Sweeper::new(guards)), found, deleted, failures };
        registry.register("orphans", "Orphans at the last complete sweep", job.found.clone());
        registry.register("orphans_deleted", "Deletions accepted", job.deleted.clone());
        registry.register(
            "orphan_sweep_failures",
            "Sweeps stopped by an error",
            job.failures.clone(),
        );
        job
    }

    async fn sweep(&self, cx: &Context) -> Result<Sweep, Error> {
        let mut sweeper = self.sweeper.lock().await;
        if let Some(unlisted_kind) = cx.cluster.infrastructure_failure() {
            sweeper.forget();
            return Err(Error::Cluster {
                what: "Infrastructure",
                reason: unlisted_kind.to_string(),
            });
        }
        let claim_source = ClusterClaimSource { client: &cx.client, namespaces: &cx.namespaces };
        let scope = SearchScope::of_cluster(&cx.engine, &claim_source)
            .await
            .inspect_err(|_| sweeper.forget())?;
        sweeper.sweep(&scope, &claim_source, Timestamp::now()).await
    }

    fn count(&self, Sweep { leaks, unlisted, .. }: &Sweep) {
        for kind in KINDS {
            let of_kind = leaks.iter().filter(|sighted| sighted.leak.resource.kind == kind);
            let held = of_kind.clone().filter(|sighted| sighted.hold.is_some()).count();
            let label = [("kind", kind.as_str())];
            // A zero would read as clean. Where instances are out of sight, so is everything.
            let hides = |unlisted_kind: &UnlistedKind| {
                unlisted_kind.kind == kind || unlisted_kind.kind == ResourceKind::Instance
            };
            if held == 0 && unlisted.iter().any(hides) {
                self.found.remove(&label);
            } else {
                self.found.get_or_create(&label).set(held.try_into().unwrap_or(i64::MAX));
            }
            self.deleted.get_or_create(&label).inc_by((of_kind.count() - held) as u64);
        }
    }
}

#[async_trait]
impl Job for Orphans {
    fn name(&self) -> &'static str {
        "orphans"
    }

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
        for unlisted_kind in
            unlisted.iter().filter(|unlisted_kind| unlisted_kind.kind == ResourceKind::Instance)
        {
            tracing::warn!("{unlisted_kind}");
        }
        self.failures.inc_by(error.is_some().into());
        let announced = announce(cx, &leaks, &unlisted, error.as_ref()).await;
        error.map_or(announced, |error| Err(error.into()))
    }
}

async fn announce(
    cx: &Context,
    leaks: &[Sighted],
    unlisted: &[UnlistedKind],
    error: Option<&Error>,
) -> anyhow::Result<()> {
    let cluster = ObjectReference {
        api_version: Some("config.openshift.io/v1".to_owned()),
        kind: Some("Infrastructure".to_owned()),
        name: Some("cluster".to_owned()),
        ..ObjectReference::default()
    };
    for (index, Sighted { leak, hold }) in leaks.iter().enumerate() {
        let topic = format!("orphan-{}", leak.resource.id);
        let found = format!("{}: {}", leak.resource, leak.evidence);
        let message = match hold {
            None => {
                cx.events.inform(&cluster, &topic, "OrphanDeleted", &found).await?;
                continue;
            }
            Some(_) if index >= MAX_ANNOUNCED => continue,
            Some(KeepReason::ReportOnly) => found,
            Some(hold) => format!("{found}. Not deleted: {hold}"),
        };
        cx.events.warn(&cluster, &topic, "OrphanFound", &message).await?;
    }
    match error {
        Some(error) => {
            cx.events.warn(&cluster, SWEEP_TOPIC, "OrphanSweepFailed", &error.to_string()).await
        }
        None if !unlisted.is_empty() => {
            let unlisted: Vec<String> = unlisted.iter().map(UnlistedKind::to_string).collect();
            cx.events.warn(&cluster, SWEEP_TOPIC, "OrphanSweepPartial", &unlisted.join("; ")).await
        }
        None => {
            cx.events
                .resolve(&cluster, SWEEP_TOPIC, "OrphanSweepSucceeded", "the sweep works again")
                .await
        }
    }
}
