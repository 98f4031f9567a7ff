//! When to act: only while holding the stock controller's own Lease, so that two never act at once.

use std::collections::HashMap;
use std::future::ready;
use std::time::Duration;

use anyhow::{Context as _, anyhow, ensure};
use futures::TryStreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use machineguard_model::{Behaviour, Kind, Object, Platform};
use machineguard_operations::diagnosis::is_overdue;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::time::{Instant, sleep, timeout};

use super::term::{Mark, Scope, Term, Visited};
use super::{Mode, step};
use crate::args::Args;
use crate::context::Context;
use crate::lease::{Lease, Lost, Standing};
use crate::objects;

const TOPIC: &str = "standby";
const LOOK_TIMEOUT: Duration = Duration::from_secs(60);

type Labels = [(&'static str, String); 1];

#[derive(Clone, Default)]
pub struct Metrics {
    active: Family<Labels, Gauge>,
    takeovers: Family<Labels, Counter>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let help = "The stock machine controllers' Leases that we hold";
        registry.register("actuator_active", help, metrics.active.clone());
        let help = "Times that standby took the Lease of a dead stock machine controller";
        registry.register("actuator_takeovers", help, metrics.takeovers.clone());
        metrics
    }
}

/// The place of one stock controller: one namespace, one cloud.
pub struct Post {
    pub scope: Scope,
    lease: Lease,
    holding: bool,
    period: Duration,
    vacant_since: Option<Instant>,
    /// By UID: what the last term could not finish, which is no reason to start another yet.
    parked: HashMap<String, Parked>,
    active: Gauge,
    takeovers: Counter,
}

struct Parked {
    mark: Mark,
    since: Instant,
    /// `None` if only a change to the Machine can help.
    pause: Option<Duration>,
}

#[derive(PartialEq, Eq)]
enum Chance {
    Taken,
    /// The Lease may yet turn out to be abandoned.
    NotYet,
    /// Its holder is alive.
    Renewed,
    NothingWaits,
}

impl Post {
    pub fn new(
        client: &Client,
        namespace: &str,
        platform: Platform,
        args: &Args,
        metrics: &Metrics,
    ) -> Self {
        // Prometheus gives `namespace` to the scraped pod's.
        let labels = [("machine_namespace", namespace.to_owned())];
        let namespace = namespace.to_owned();
        Self {
            lease: Lease::new(client, &namespace, lease_name(platform), args.lease_duration),
            scope: Scope { namespace, platform, args: args.actuator, interval: args.interval },
            holding: false,
            period: args.lease_duration / 8,
            vacant_since: None,
            parked: HashMap::new(),
            active: metrics.active.get_or_create(&labels).clone(),
            takeovers: metrics.takeovers.get_or_create(&labels).clone(),
        }
    }

    pub async fn forever(&mut self, cx: &Context) {
        let patience = self.is_standby().then_some(self.scope.args.actuator_patience);
        loop {
            let outcome = match self.try_take(cx).await {
                Ok(Chance::Taken) => self.serve(cx, patience).await.map_err(Into::into),
                other => other.map(drop),
            };
            if let Err(error) = outcome {
                let namespace = &self.scope.namespace;
                tracing::warn!(namespace, error = format!("{error:#}"), "the actuator is idle");
            }
            sleep(self.period).await;
        }
    }

    pub async fn once(&mut self, cx: &Context) -> anyhow::Result<()> {
        let bound = self.scope.args.actuator_patience;
        let work = async {
            loop {
                match self.try_take(cx).await? {
                    Chance::Taken => return Ok(self.serve(cx, Some(Duration::MAX)).await?),
                    Chance::NotYet => sleep(self.period).await,
                    Chance::Renewed | Chance::NothingWaits => {
                        ensure!(self.is_standby(), "another controller holds the Lease");
                        return Ok(());
                    }
                }
            }
        };
        let late = |_| Err(anyhow!("work was left when --actuator-patience ran out"));
        let outcome = timeout(bound, work).await.unwrap_or_else(late);
        outcome.with_context(|| format!("namespace {}", self.scope.namespace))
    }

    pub async fn release(&mut self) {
        if std::mem::take(&mut self.holding) {
            self.active.dec();
            self.vacant_since = None;
            self.lease.release().await;
        }
    }

    async fn try_take(&mut self, cx: &Context) -> anyhow::Result<Chance> {
        timeout(LOOK_TIMEOUT, self.contend(cx)).await.context("the API server did not answer")?
    }

    async fn contend(&mut self, cx: &Context) -> anyhow::Result<Chance> {
        if let Some(failure) = cx.cluster.infrastructure_failure() {
            return Err(failure.into());
        }
        let cluster = cx.engine.view().info();
        self.lease.include_config_map(match self.scope.platform {
            // Only if known: the chart installs on no such release, and grants no such right.
            Platform::Aws => cluster.has(Behaviour::AwsLocksOnlyConfigMap),
            Platform::OpenStack => cluster.may_have(Behaviour::OpenStackLocksOnlyConfigMap),
        });
        let before = self.lease.unchanged_since();
        let standing = self.lease.observe().await.context("cannot read the Lease")?;
        let changed = self.lease.unchanged_since() != before;
        let vacant_since = self.vacant_since.take().filter(|_| !changed);
        if standing == Standing::Theirs {
            return Ok(if changed && before.is_some() { Chance::Renewed } else { Chance::NotYet });
        }
        if self.is_standby() {
            // A controller that is starting or restarting has yet to take its Lease.
            self.vacant_since =
                (standing == Standing::Vacant).then(|| vacant_since.unwrap_or_else(Instant::now));
            if !self.has_backlog(cx).await? {
                return Ok(Chance::NothingWaits);
            }
            if self.vacant_since.is_some_and(|at| at.elapsed() < self.scope.args.standby_after) {
                return Ok(Chance::NotYet);
            }
        }
        let taken = self.lease.try_take().await.context("cannot take the Lease")?;
        Ok(if taken { Chance::Taken } else { Chance::NotYet })
    }

    async fn has_backlog(&self, cx: &Context) -> anyhow::Result<bool> {
        let Scope { namespace, platform, args, .. } = &self.scope;
        let waits = |machine: Object| {
            let parked = self.parked.get(&machine.metadata.uid);
            ready(
                step::is_waiting(&machine, *platform)
                    && is_overdue(&machine, args.standby_after, Timestamp::now())
                    && !parked.is_some_and(|parked| parked.covers(&machine)),
            )
        };
        objects::list(cx, Kind::Machine, namespace).try_any(waits).await
    }

    async fn serve(&mut self, cx: &Context, patience: Option<Duration>) -> Result<(), Lost> {
        self.holding = true;
        self.active.inc();
        let (scope, standby) = (&self.scope, self.is_standby());
        tracing::info!(namespace = scope.namespace, cloud = scope.platform.as_str(), "acting");
        self.takeovers.inc_by(standby.into());
        let work = async {
            if standby {
                announce(cx, scope, Turn::TookOver).await;
            }
            Term::new(cx, scope).serve(patience).await
        };
        let outcome = self.lease.hold(work).await;
        self.release().await;
        if standby {
            announce(cx, &self.scope, if outcome.is_ok() { Turn::HandedBack } else { Turn::Lost })
                .await;
        }
        self.park(outcome?);
        Ok(())
    }

    /// Each term that fails to move a Machine doubles the wait before it may cause another.
    fn park(&mut self, visited: HashMap<String, Visited>) {
        let park = |(uid, last): (String, Visited)| {
            let before = self.parked.get(&uid).filter(|parked| parked.mark == last.mark);
            let before = before.and_then(|parked| parked.pause);
            let pause = before.unwrap_or(self.scope.args.actuator_patience).saturating_mul(2);
            let pause = last.unfinished.then_some(pause);
            (uid, Parked { mark: last.mark, since: Instant::now(), pause })
        };
        self.parked = visited.into_iter().map(park).collect();
    }

    fn is_standby(&self) -> bool {
        self.scope.args.actuator == Mode::Standby
    }
}

impl Parked {
    fn covers(&self, machine: &Object) -> bool {
        self.mark == Mark::of(machine) && self.pause.is_none_or(|p| self.since.elapsed() < p)
    }
}

enum Turn {
    TookOver,
    HandedBack,
    Lost,
}

async fn announce(cx: &Context, scope: &Scope, turn: Turn) {
    let lease = ObjectReference {
        api_version: Some("coordination.k8s.io/v1".to_owned()),
        kind: Some("Lease".to_owned()),
        namespace: Some(scope.namespace.clone()),
        name: Some(lease_name(scope.platform).to_owned()),
        ..ObjectReference::default()
    };
    let record = async {
        match turn {
            Turn::TookOver => {
                let message = "The stock machine controller does not hold its Lease and Machines \
                    are waiting, so machineguard acts in its place.";
                cx.events.warn(&lease, TOPIC, "StandbyTookOver", message).await
            }
            Turn::HandedBack => {
                let message = "machineguard has done what it can, and released the Lease.";
                cx.events.inform(&lease, TOPIC, "StandbyHandedBack", message).await
            }
            Turn::Lost => {
                let message = "machineguard lost the Lease, and stopped acting.";
                cx.events.warn(&lease, TOPIC, "StandbyLostLease", message).await
            }
        }
    };
    if let Err(error) = timeout(LOOK_TIMEOUT, record).await.unwrap_or_else(|e| Err(e.into())) {
        tracing::warn!(error = format!("{error:#}"), "cannot announce a change of the Lease");
    }
}

fn lease_name(platform: Platform) -> &'static str {
    match platform {
        Platform::Aws => "cluster-api-provider-aws-leader",
        Platform::OpenStack => "cluster-api-provider-openstack-leader",
    }
}
