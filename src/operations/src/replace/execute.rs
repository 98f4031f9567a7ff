//! Carries a plan out. All state is in the cluster, so a run may end at any point and be repeated.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use kube::api::{DeleteParams, DynamicObject, PostParams, Preconditions};
use kube::{Api, Client};
use machineguard_cluster::{is_changed_or_gone, resources, status_code};
use machineguard_model::text::listed;
use machineguard_model::{Kind, Object};
use serde_json::Value;
use tokio::time::Instant;

use super::cluster_state::node_is_ready;
use super::machine::{ETCD_HOOK, failure, node_name, reports_error, unready};
use super::{ClusterState, NextAction, Plan, Unfinished, control_plane, successor};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A request to an API server that went away with its master may never be answered.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);
/// An API server that has just started refuses everyone until it has read its roles. A load
/// balancer can hide the restart itself, so a refusal is retried even when no outage was seen.
const REFUSAL_GRACE: Duration = Duration::from_secs(20);
const REFUSAL_GRACE_AFTER_OUTAGE: Duration = Duration::from_secs(120);

/// `timeout` is for each wait. `report` is told of each step, and of each change in what is awaited.
pub async fn execute(
    client: &Client,
    state: &ClusterState,
    plan: &Plan,
    timeout: Duration,
    report: &dyn Fn(&str),
) -> Result<(), Unfinished> {
    let old = state.machine(&plan.machine).filter(|_| plan.obstacles.is_empty());
    let old = old.ok_or(Unfinished::Blocked)?;
    let (successor, manifest) = match &plan.action {
        NextAction::Create { successor, manifest } => (successor, Some(manifest)),
        NextAction::Resume { successor } => (successor, None),
        _ => return Err(Unfinished::Blocked),
    };
    let machines = resources::machine_api(client, Kind::Machine, &old.metadata.namespace);
    let run = Run { client, machines, start: state, old, successor, timeout, report };
    if let Some(manifest) = manifest {
        run.create(manifest).await?;
    }
    run.until(REFUSAL_GRACE, async || run.delete_old_when_safe().await).await?;
    run.until(REFUSAL_GRACE, async || run.old_is_gone().await).await
}

/// One look at the cluster: the wait is over, for better or worse, or goes on for this reason.
type Poll = kube::Result<ControlFlow<Result<(), Unfinished>, String>>;

struct Run<'a> {
    client: &'a Client,
    machines: Api<DynamicObject>,
    /// The cluster as the plan saw it.
    start: &'a ClusterState,
    old: &'a Object,
    successor: &'a str,
    timeout: Duration,
    report: &'a dyn Fn(&str),
}

impl Run<'_> {
    async fn create(&self, manifest: &Value) -> Result<(), Unfinished> {
        // The plan was read a moment ago, so a refusal here is meant.
        self.until(Duration::ZERO, async || {
            let object =
                serde_json::from_value(manifest.clone()).map_err(kube::Error::SerdeError)?;
            match self.machines.create(&PostParams::default(), &object).await {
                Ok(_) => (self.report)(&format!("created {}", self.successor)),
                // Its settings may differ, which only a new plan can tell.
                Err(error) if status_code(&error) == Some(409) => {
                    return Ok(Break(Err(Unfinished::AlreadyCreated(self.successor.to_owned()))));
                }
                Err(error) => return Err(error),
            }
            Ok(Break(Ok(())))
        })
        .await
    }

    /// Deletes the old Machine if its successor serves and nothing else objects.
    async fn delete_old_when_safe(&self) -> Poll {
        let (name, old) = (self.successor, self.old);
        let new = self.get(name).await?.filter(|new| successor::succeeds(new, old));
        let Some(new) = new else {
            return Ok(Break(Err(Unfinished::SuccessorDeleted(name.to_owned()))));
        };
        if new.is_deleting() || failure(&new).is_some() {
            let now = self.now().await?;
            let old = now.machine(old.name()).unwrap_or(old);
            if let Some(unfinished) = Unfinished::if_failed(&now, old, &new) {
                return Ok(Break(Err(unfinished)));
            }
        }
        let node_ready = match node_name(&new) {
            Some(node) => node_is_ready(self.client, node).await?,
            None => false,
        };
        if let Some(why) = unready(&new, node_ready) {
            let hint = format!("; its provider reports an error, see `machineguard why {name}`");
            let hint = if reports_error(&new) { hint.as_str() } else { "" };
            return Ok(Continue(format!("{name} {why}{hint}")));
        }

        // Booting takes minutes, so what the plan saw of the others is stale.
        let now = self.now().await?;
        let Some(old) = now.machine(old.name()).filter(|found| self.is_old(found)) else {
            return Ok(Break(Ok(())));
        };
        let mut objections = control_plane::objections(&now, old);
        if let Some(set) = now.owner_of(old) {
            let kind = set.kind.as_str();
            objections.push(format!("{kind} {} now manages {}", set.name(), old.name()));
        }
        if !objections.is_empty() {
            return Ok(Continue(format!("not deleting {}: {}", old.name(), objections.join("; "))));
        }
        let same = Preconditions { uid: Some(old.metadata.uid.clone()), resource_version: None };
        match self.machines.delete(old.name(), &DeleteParams::default().preconditions(same)).await {
            Ok(_) => {
                (self.report)(&format!("{name} is Running and Ready; deleting {}", old.name()))
            }
            // Gone already, whether or not another Machine has taken its name.
            Err(error) if is_changed_or_gone(&error) => {}
            Err(error) => return Err(error),
        }
        Ok(Break(Ok(())))
    }

    async fn old_is_gone(&self) -> Poll {
        let name = self.old.name();
        let Some(old) = self.get(name).await?.filter(|found| self.is_old(found)) else {
            return Ok(Break(Ok(())));
        };
        let hooks = &old.machine_api().machine.lifecycle_hooks;
        let hooks = hooks.pre_drain.iter().chain(&hooks.pre_terminate);
        let held = listed(hooks.map(|hook| match hook.name.as_str() {
            ETCD_HOOK => match control_plane::manual_etcd_step(self.start, self.old) {
                Some(step) => format!("{ETCD_HOOK} ({step})"),
                None => format!("{ETCD_HOOK} (lifted once its etcd member is removed)"),
            },
            other => format!("{other} (of {})", hook.owner),
        }));
        Ok(Continue(if held.is_empty() {
            format!("{name} is being drained and terminated")
        } else {
            format!("{name} is being deleted, and held by hook {held}")
        }))
    }

    async fn now(&self) -> kube::Result<ClusterState> {
        let ClusterState { cluster, kubectl, .. } = self.start;
        let namespace = &self.old.metadata.namespace;
        ClusterState::read(self.client, namespace, cluster.clone(), kubectl.clone()).await
    }

    fn is_old(&self, machine: &Object) -> bool {
        machine.metadata.uid == self.old.metadata.uid
    }

    async fn get(&self, name: &str) -> kube::Result<Option<Object>> {
        let stored = self.machines.get_opt(name).await?;
        Ok(stored.map(|stored| resources::to_object(Kind::Machine, stored, &self.start.cluster)))
    }

    /// Outlasts passing errors, since API servers restart while the control plane changes.
    /// A 401 or 403 is final once it has lasted for `grace`.
    async fn until(
        &self,
        mut grace: Duration,
        poll: impl AsyncFn() -> Poll,
    ) -> Result<(), Unfinished> {
        let started = Instant::now();
        let (mut reported, mut refused_since) = (String::new(), None);
        loop {
            let earlier_refusal = refused_since.take();
            let reason = match tokio::time::timeout(ATTEMPT_TIMEOUT, poll()).await {
                Ok(Ok(Break(end))) => return end,
                Ok(Ok(Continue(reason))) => reason,
                Ok(Err(kube::Error::Api(status))) => {
                    match status.code {
                        401 | 403 => {
                            let since = earlier_refusal.unwrap_or_else(Instant::now);
                            if since.elapsed() >= grace {
                                return Err(Unfinished::Refused(status.message));
                            }
                            refused_since = Some(since);
                        }
                        // A time-out, a listing that expired, throttling, or an outage.
                        408 | 410 | 429.. => grace = REFUSAL_GRACE_AFTER_OUTAGE,
                        _ => return Err(Unfinished::Refused(status.message)),
                    }
                    format!("the API server answered {}: {}", status.code, status.message)
                }
                Ok(Err(_)) | Err(_) => {
                    grace = REFUSAL_GRACE_AFTER_OUTAGE;
                    "the API server does not answer".to_owned()
                }
            };
            if started.elapsed() >= self.timeout {
                return Err(Unfinished::TimedOut(reason));
            }
            if reason != reported {
                (self.report)(&format!("waiting: {reason}"));
                reported = reason;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
