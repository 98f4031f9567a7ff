//! One spell of holding the Lease: visits each Machine as it changes, and paces the retries.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{FutureExt, StreamExt, TryStreamExt};
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::controller::{self, Action, applier};
use kube::runtime::reflector::Store;
use machineguard_model::{Kind, Object, Platform};
use tokio::time::{Instant, sleep};

use super::ActuatorArgs;
use super::drain::Drains;
use super::step::Outcome;
use super::visit::visit;
use crate::context::Context;
use crate::runner::shielded;
use crate::{changes, objects};

const CONCURRENCY: u16 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_POLL: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(120);
/// Bounds a visit whose many requests are each slow.
const VISIT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// The Machines that one Lease covers, and how to treat them.
pub struct Scope {
    pub namespace: String,
    pub platform: Platform,
    pub args: ActuatorArgs,
    /// How often a settled Machine is looked at.
    pub interval: Duration,
}

/// Changes when a Machine gets further, or when something that may have held it changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    generation: Option<u64>,
    phase: String,
    has_node: bool,
    skips_drain: bool,
}

impl Mark {
    pub fn of(machine: &Object) -> Self {
        Self {
            generation: machine.raw.pointer("/metadata/generation").and_then(|n| n.as_u64()),
            phase: machine.view.status.phase.clone(),
            has_node: machine.view.status.node_ref.is_some(),
            skips_drain: machine.skips_drain(),
        }
    }
}

/// How the last visit to a Machine ended.
#[derive(Clone)]
pub struct Visited {
    pub mark: Mark,
    /// Whether another visit may get further with no change to the Machine.
    pub unfinished: bool,
    version: String,
    marked_at: Instant,
    pause: Duration,
    due: Instant,
}

pub struct Term<'a> {
    cx: &'a Context,
    scope: &'a Scope,
    /// By UID.
    visited: Mutex<HashMap<String, Visited>>,
    drains: Drains,
}

impl<'a> Term<'a> {
    pub fn new(cx: &'a Context, scope: &'a Scope) -> Self {
        Self { cx, scope, visited: Mutex::default(), drains: Drains::default() }
    }

    /// With `patience`, ends when each Machine is settled or has stood still for that long.
    pub async fn serve(self, patience: Option<Duration>) -> HashMap<String, Visited> {
        let (store, changes) = changes::watch(self.cx, Kind::Machine, &self.scope.namespace);
        let queue = changes.inspect_err(|error| tracing::warn!(%error, "cannot watch Machines"));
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
            () = self.until_idle(&store, patience) => {}
        }
        std::mem::take(&mut *self.visited())
    }

    async fn until_idle(&self, store: &Store<DynamicObject>, patience: Option<Duration>) {
        store.wait_until_ready().await.ok();
        loop {
            sleep(if patience.is_some() { FIRST_PAUSE } else { self.scope.interval }).await;
            let versions: HashMap<String, String> =
                store.state().iter().map(|machine| identity(machine)).collect();
            self.drains.retain(|uid| versions.contains_key(uid));
            let mut visited = self.visited();
            visited.retain(|uid, _| versions.contains_key(uid));
            let Some(patience) = patience else { continue };
            let is_idle = |(uid, version): (&String, &String)| {
                visited.get(uid).is_some_and(|last| {
                    last.version == *version
                        && (!last.unfinished || last.marked_at.elapsed() >= patience)
                })
            };
            if versions.iter().all(is_idle) {
                return;
            }
        }
    }

    async fn reconcile(&self, cached: Arc<DynamicObject>) -> Action {
        let (name, (uid, version)) = (cached.name_any(), identity(&cached));
        let last = self.visited().get(&uid).cloned();
        // Our own write comes back through the watch, and must not cut a pause short.
        if let Some(last) = &last
            && last.version == version
            && last.due > Instant::now()
        {
            return Action::requeue(last.due - Instant::now());
        }
        let work = shielded(visit(self.cx, self.scope, &self.drains, &name));
        let done =
            tokio::time::timeout(VISIT_TIMEOUT, work).await.unwrap_or_else(|e| Err(e.into()));
        let (version, mark, longest_pause) = match done {
            Ok(None) => return Action::await_change(),
            Ok(Some((machine, outcome))) => {
                let longest_pause = match outcome {
                    Outcome::Settled | Outcome::Blocked(_) => None,
                    Outcome::Waiting(_) => Some(LONGEST_POLL),
                    Outcome::Setback(_) => Some(LONGEST_BACKOFF),
                };
                (machine.metadata.resource_version.clone(), Mark::of(&machine), longest_pause)
            }
            Err(error) => {
                tracing::warn!(name, error = format!("{error:#}"), "cannot act on a Machine");
                let read = objects::get(self.cx, Kind::Machine, &self.scope.namespace, &name);
                let machine = read.await.ok().flatten();
                let mark = machine.as_ref().map(Mark::of);
                (version, mark.unwrap_or_default(), Some(LONGEST_BACKOFF))
            }
        };
        let same = last.filter(|last| last.unfinished && last.mark == mark);
        let pause = longest_pause.map_or(self.scope.interval, |longest| {
            same.as_ref().map_or(FIRST_PAUSE, |last| (last.pause * 3 / 2).min(longest))
        });
        let now = Instant::now();
        let visited = Visited {
            mark,
            unfinished: longest_pause.is_some(),
            version,
            marked_at: same.map_or(now, |last| last.marked_at),
            pause,
            due: now + pause,
        };
        self.visited().insert(uid, visited);
        Action::requeue(pause)
    }

    fn visited(&self) -> MutexGuard<'_, HashMap<String, Visited>> {
        self.visited.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// UID and resourceVersion.
fn identity(machine: &DynamicObject) -> (String, String) {
    (machine.uid().unwrap_or_default(), machine.resource_version().unwrap_or_default())
}
