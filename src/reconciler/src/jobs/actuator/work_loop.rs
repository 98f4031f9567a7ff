//! Runs while the Lease is held: reconciles each Machine as it changes, and paces the retries.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::controller::{self, Action, applier};
use kube::runtime::reflector::Store;
use machineguard_cluster::changes;
use machineguard_model::{Kind, Object};
use machineguard_operations::Context;
use machineguard_operations::actuator::{self, Drains, Outcome, Scope};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::failures::catch_panic;

const CONCURRENCY: u16 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_POLL: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(120);
/// Bounds a reconcile whose many requests are each slow.
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Changes when a Machine gets further, or when something that may have held it changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProgressMarker {
    generation: Option<u64>,
    phase: String,
    has_node: bool,
    skips_drain: bool,
}

impl ProgressMarker {
    pub fn of(machine: &Object) -> Self {
        Self {
            generation: machine.raw.pointer("/metadata/generation").and_then(|n| n.as_u64()),
            phase: machine.machine_api().status.phase.clone(),
            has_node: machine.machine_api().status.node_ref.is_some(),
            skips_drain: machine.skips_drain(),
        }
    }
}

/// How the last reconcile of a Machine ended.
#[derive(Clone)]
pub struct LastReconcile {
    pub marker: ProgressMarker,
    /// Whether another reconcile may get further with no change to the Machine.
    pub unfinished: bool,
    version: String,
    progressed_at: Instant,
    pause: Duration,
    due: Instant,
}

pub struct WorkLoop<'a> {
    cx: &'a Context,
    scope: &'a Scope,
    /// How often a settled Machine is reconciled.
    interval: Duration,
    /// By UID.
    reconciled: Mutex<HashMap<String, LastReconcile>>,
    drains: Drains,
}

impl<'a> WorkLoop<'a> {
    pub fn new(cx: &'a Context, scope: &'a Scope, interval: Duration) -> Self {
        Self { cx, scope, interval, reconciled: Mutex::default(), drains: Drains::default() }
    }

    /// With `stall_limit`, ends when each Machine is settled or has made no progress for that long.
    pub async fn run(self, stall_limit: Option<Duration>) -> HashMap<String, LastReconcile> {
        let (store, changes) =
            changes::watch(&self.cx.client, Kind::Machine, &self.scope.namespace);
        let queue = changes.inspect_err(|error| {
            tracing::warn!(error = changes::explain(error), "cannot watch Machines");
        });
        let controller = applier(
            |machine, _| self.reconcile(machine).map(Ok::<_, Infallible>).boxed_local(),
            |_, never, _| match *never {},
            Arc::new(()),
            store.clone(),
            queue,
            controller::Config::default().concurrency(CONCURRENCY),
        );
        tokio::select! {
            _ = controller.count() => {}
            () = self.until_idle(&store, stall_limit) => {}
        }
        std::mem::take(&mut *self.reconciled.lock())
    }

    async fn until_idle(&self, store: &Store<DynamicObject>, stall_limit: Option<Duration>) {
        store.wait_until_ready().await.ok();
        loop {
            sleep(if stall_limit.is_some() { FIRST_PAUSE } else { self.interval }).await;
            let versions: HashMap<String, String> =
                store.state().iter().map(|machine| identity(machine)).collect();
            self.drains.retain(|uid| versions.contains_key(uid));
            let mut reconciled = self.reconciled.lock();
            reconciled.retain(|uid, _| versions.contains_key(uid));
            let Some(stall_limit) = stall_limit else { continue };
            let is_idle = |(uid, version): (&String, &String)| {
                reconciled.get(uid).is_some_and(|last| {
                    last.version == *version
                        && (!last.unfinished || last.progressed_at.elapsed() >= stall_limit)
                })
            };
            if versions.iter().all(is_idle) {
                return;
            }
        }
    }

    async fn reconcile(&self, cached: Arc<DynamicObject>) -> Action {
        let (name, (uid, version)) = (cached.name_any(), identity(&cached));
        let last = self.reconciled.lock().get(&uid).cloned();
        // Our own write comes back through the watch, and must not cut a pause short.
        if let Some(last) = &last
            && last.version == version
            && last.due > Instant::now()
        {
            return Action::requeue(last.due - Instant::now());
        }
        let work =
            catch_panic(actuator::reconcile(self.cx, self.scope, &self.drains, &name).err_into());
        let done =
            tokio::time::timeout(RECONCILE_TIMEOUT, work).await.unwrap_or_else(|e| Err(e.into()));
        let (version, marker, longest_pause) = match done {
            Ok(None) => return Action::await_change(),
            Ok(Some((machine, outcome))) => {
                let longest_pause = match outcome {
                    Outcome::Settled | Outcome::Blocked(_) => None,
                    Outcome::Waiting(_) => Some(LONGEST_POLL),
                    Outcome::Retry(_) => Some(LONGEST_BACKOFF),
                };
                (
                    machine.metadata.resource_version.clone(),
                    ProgressMarker::of(&machine),
                    longest_pause,
                )
            }
            Err(error) => {
                tracing::warn!(name, error = format!("{error:#}"), "cannot act on a Machine");
                let read = self.cx.get(Kind::Machine, &self.scope.namespace, &name);
                let machine = read.await.ok().flatten();
                let marker = machine.as_ref().map(ProgressMarker::of);
                (version, marker.unwrap_or_default(), Some(LONGEST_BACKOFF))
            }
        };
        let same = last.filter(|last| last.unfinished && last.marker == marker);
        let pause = longest_pause.map_or(self.interval, |longest| {
            same.as_ref().map_or(FIRST_PAUSE, |last| (last.pause * 3 / 2).min(longest))
        });
        let now = Instant::now();
        let reconciled = LastReconcile {
            marker,
            unfinished: longest_pause.is_some(),
            version,
            progressed_at: same.map_or(now, |last| last.progressed_at),
            pause,
            due: now + pause,
        };
        self.reconciled.lock().insert(uid, reconciled);
        Action::requeue(pause)
    }
}

/// UID and resourceVersion.
fn identity(machine: &DynamicObject) -> (String, String) {
    (machine.uid().unwrap_or_default(), machine.resource_version().unwrap_or_default())
}
