//! When to act: only while holding the stock controller's own Lease, so that two never act at once.

use std::collections::HashMap;
use std::future::ready;
use std::time::Duration;

use anyhow::{Context as _, anyhow, ensure};
use futures::TryStreamExt;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1 as coordination;
use kube::Client;
use kube::runtime::reflector::ObjectRef;
use machineguard_cluster::cannot;
use machineguard_cluster::events::Content;
use machineguard_cluster::lease::{Lease, LeaseLost, LeaseState, machine_controller_lock};
use machineguard_model::{Behaviour, Kind, Object, Platform};
use machineguard_operations::Context;
use machineguard_operations::actuator::{Scope, is_waiting};
use machineguard_operations::age::is_overdue;
use machineguard_process::metrics::register;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::time::{Instant, sleep, timeout};

use super::work_loop::{LastReconcile, ProgressMarker, WorkLoop};
use crate::args::{ActuatorArgs, ActuatorMode, Args};

const TOPIC: &str = "standby";
const TOOK_OVER: &str = "The stock machine controller does not hold its Lease and Machines are \
    waiting, so machineguard acts in its place.";
const HANDED_BACK: &str = "machineguard has done what it can, and released the Lease.";
const LOST_LEASE: &str = "machineguard lost the Lease, and stopped acting.";
const API_TIMEOUT: Duration = Duration::from_secs(60);

type Labels = [(&'static str, String); 1];

pub struct Metrics {
    active: Family<Labels, Gauge>,
    takeovers: Family<Labels, Counter>,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let held = "The stock machine controllers' Leases that we hold";
        let taken = "Times that standby took the Lease of a dead stock machine controller";
        Self {
            active: register(registry, "actuator_active", held),
            takeovers: register(registry, "actuator_takeovers", taken),
        }
    }
}

/// Competes with one stock controller: one namespace, one cloud.
pub struct LeaseContender {
    scope: Scope,
    args: ActuatorArgs,
    interval: Duration,
    lease: Lease,
    holding: bool,
    retry_period: Duration,
    vacant_since: Option<Instant>,
    /// By UID: what the last takeover could not finish, which is no reason for another yet.
    backoffs: HashMap<String, Backoff>,
    active: Gauge,
    takeovers: Counter,
}

struct Backoff {
    marker: ProgressMarker,
    since: Instant,
    /// `None` if only a change to the Machine can help.
    pause: Option<Duration>,
}

#[derive(PartialEq, Eq)]
enum Attempt {
    Acquired,
    /// The Lease may yet turn out to be abandoned.
    NotYet,
    /// Its holder is alive.
    Renewed,
    NothingWaits,
}

impl LeaseContender {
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
            lease: Lease::new(
                client,
                &namespace,
                machine_controller_lock(platform),
                args.lease_duration,
            ),
            scope: Scope { namespace, platform, instance_grace: args.actuator.instance_grace },
            args: args.actuator,
            interval: args.interval,
            holding: false,
            retry_period: args.lease_duration / 8,
            vacant_since: None,
            backoffs: HashMap::new(),
            active: metrics.active.get_or_create(&labels).clone(),
            takeovers: metrics.takeovers.get_or_create(&labels).clone(),
        }
    }

    /// A cluster that names no cloud may have Machines of any.
    pub fn is_wanted_on(&self, cloud: Option<Platform>) -> bool {
        self.args.actuator != ActuatorMode::Off && cloud.is_none_or(|it| it == self.scope.platform)
    }

    pub async fn forever(&mut self, cx: &Context) {
        let stall_limit = self.is_standby().then_some(self.args.actuator_patience);
        loop {
            let outcome = match self.try_acquire(cx).await {
                Ok(Attempt::Acquired) => self.act(cx, stall_limit).await.map_err(Into::into),
                other => other.map(drop),
            };
            if let Err(error) = outcome {
                let namespace = &self.scope.namespace;
                tracing::warn!(namespace, error = format!("{error:#}"), "the actuator is idle");
            }
            sleep(self.retry_period).await;
        }
    }

    pub async fn once(&mut self, cx: &Context) -> anyhow::Result<()> {
        let bound = self.args.actuator_patience;
        let work = async {
            loop {
                match self.try_acquire(cx).await? {
                    Attempt::Acquired => return Ok(self.act(cx, Some(Duration::MAX)).await?),
                    Attempt::NotYet => sleep(self.retry_period).await,
                    Attempt::Renewed | Attempt::NothingWaits => {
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

    async fn try_acquire(&mut self, cx: &Context) -> anyhow::Result<Attempt> {
        timeout(API_TIMEOUT, self.contend(cx)).await.context("the API server did not answer")?
    }

    async fn contend(&mut self, cx: &Context) -> anyhow::Result<Attempt> {
        if let Some(failure) = cx.cluster.infrastructure_failure() {
            return Err(failure.into());
        }
        let cluster = cx.cluster_info();
        self.lease.include_config_map(match self.scope.platform {
            // Only if known: the chart installs on no such release, and grants no such right.
            Platform::Aws => cluster.has(Behaviour::AwsLocksOnlyConfigMap),
            Platform::OpenStack => cluster.may_have(Behaviour::OpenStackLocksOnlyConfigMap),
        });
        let before = self.lease.unchanged_since();
        let state = self.lease.observe().await.map_err(cannot("read the Lease"))?;
        let changed = self.lease.unchanged_since() != before;
        let vacant_since = self.vacant_since.take().filter(|_| !changed);
        if state == LeaseState::Theirs {
            return Ok(if changed && before.is_some() {
                Attempt::Renewed
            } else {
                Attempt::NotYet
            });
        }
        if self.is_standby() {
            // A controller that is starting or restarting has yet to take its Lease.
            self.vacant_since =
                (state == LeaseState::Vacant).then(|| vacant_since.unwrap_or_else(Instant::now));
            if !self.has_backlog(cx).await? {
                return Ok(Attempt::NothingWaits);
            }
            if self.vacant_since.is_some_and(|at| at.elapsed() < self.args.standby_after) {
                return Ok(Attempt::NotYet);
            }
        }
        let taken = self.lease.try_acquire().await.map_err(cannot("take the Lease"))?;
        Ok(if taken { Attempt::Acquired } else { Attempt::NotYet })
    }

    async fn has_backlog(&self, cx: &Context) -> anyhow::Result<bool> {
        let Scope { namespace, platform, .. } = &self.scope;
        let waits = |machine: Object| {
            let backoff = self.backoffs.get(&machine.metadata.uid);
            ready(
                is_waiting(&machine, *platform)
                    && is_overdue(&machine, self.args.standby_after, Timestamp::now())
                    && !backoff.is_some_and(|backoff| backoff.covers(&machine)),
            )
        };
        Ok(cx.list(Kind::Machine, namespace).try_any(waits).await?)
    }

    async fn act(&mut self, cx: &Context, stall_limit: Option<Duration>) -> Result<(), LeaseLost> {
        self.holding = true;
        self.active.inc();
        let (scope, standby) = (&self.scope, self.is_standby());
        tracing::info!(namespace = scope.namespace, cloud = scope.platform.as_str(), "acting");
        self.takeovers.inc_by(standby.into());
        let work = async {
            if standby {
                announce(cx, scope, Content::warning("StandbyTookOver", TOOK_OVER)).await;
            }
            WorkLoop::new(cx, scope, self.interval).run(stall_limit).await
        };
        let outcome = self.lease.hold(work).await;
        self.release().await;
        if standby {
            let content = match outcome {
                Ok(_) => Content::normal("StandbyHandedBack", HANDED_BACK),
                Err(_) => Content::warning("StandbyLostLease", LOST_LEASE),
            };
            announce(cx, &self.scope, content).await;
        }
        self.back_off(outcome?);
        Ok(())
    }

    /// Each takeover that fails to move a Machine doubles the wait before it may cause another.
    fn back_off(&mut self, reconciled: HashMap<String, LastReconcile>) {
        let back_off = |(uid, last): (String, LastReconcile)| {
            let before = self.backoffs.get(&uid).filter(|backoff| backoff.marker == last.marker);
            let before = before.and_then(|backoff| backoff.pause);
            let pause = before.unwrap_or(self.args.actuator_patience).saturating_mul(2);
            let pause = last.unfinished.then_some(pause);
            (uid, Backoff { marker: last.marker, since: Instant::now(), pause })
        };
        self.backoffs = reconciled.into_iter().map(back_off).collect();
    }

    fn is_standby(&self) -> bool {
        self.args.actuator == ActuatorMode::Standby
    }
}

impl Backoff {
    fn covers(&self, machine: &Object) -> bool {
        self.marker == ProgressMarker::of(machine)
            && self.pause.is_none_or(|p| self.since.elapsed() < p)
    }
}

async fn announce(cx: &Context, scope: &Scope, content: Content) {
    let lease = ObjectRef::<coordination::Lease>::new(machine_controller_lock(scope.platform));
    let events = cx.events.topic(&lease.within(&scope.namespace).into(), TOPIC);
    let record = async { anyhow::Ok(timeout(API_TIMEOUT, events.record(content)).await??) };
    if let Err(error) = record.await {
        tracing::warn!(%error, "cannot announce a change of the Lease");
    }
}
