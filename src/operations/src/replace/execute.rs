//! Carries a plan out. All state is in the cluster, so a run may end at any point and be repeated.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use kube::api::{DeleteParams, DynamicObject, PostParams, Preconditions};
use kube::{Api, Client};
use machineguard_cluster::{resources, status_code};
use machineguard_model::text::listed;
use machineguard_model::{Kind, Object, names};
use serde_json::Value;

use super::members;
use super::plan::{Course, Plan};
use super::snapshot::{self, Snapshot};
use super::successor::{self, ETCD_HOOK};

const POLL: Duration = Duration::from_secs(1);
/// A request to an API server that went away with its master may never be answered.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(60);
/// An API server that has just started refuses everyone until it has read its roles. A load
/// balancer can hide the restart itself, so a refusal is doubted even when no outage was seen.
const DOUBT_REFUSALS_FOR: Duration = Duration::from_secs(20);
const DOUBT_REFUSALS_AFTER_OUTAGE_FOR: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum Unfinished {
    #[error(
        "the successor {name} failed: {reason}. The old Machine is untouched. Mend the cause, \
         delete the successor, and run this command again. {way_back}"
    )]
    SuccessorFailed { name: String, reason: String, way_back: String },
    #[error(
        "the successor {0} was deleted. The old Machine is untouched. Run this command again once \
         the successor is gone"
    )]
    SuccessorDeleted(String),
    #[error(
        "{0} has just been created, by another run or by a request that got no reply. Run this command again to follow it"
    )]
    Overtaken(String),
    #[error(
        "timed out: {0}. Run this command again to resume; `machineguard why MACHINE` says what \
         holds a Machine"
    )]
    TimedOut(String),
    #[error("the API server refused: {0}")]
    Refused(String),
    #[error("the plan cannot run")]
    Obstructed,
}

impl Unfinished {
    /// For a successor that will never run.
    pub(super) fn if_doomed(snapshot: &Snapshot, old: &Object, successor: &Object) -> Option<Self> {
        let name = successor.name().to_owned();
        if successor.is_deleting() {
            return Some(Self::SuccessorDeleted(name));
        }
        let reason = failure(successor)?.to_owned();
        Some(Self::SuccessorFailed {
            name,
            reason,
            way_back: members::way_back(snapshot, old, successor),
        })
    }
}

fn failure(successor: &Object) -> Option<&str> {
    let message = successor.view.status.error_message.trim_end_matches('.');
    match successor.view.status.phase.as_str() {
        "Failed" if message.is_empty() => Some("no reason is recorded"),
        "Failed" => Some(message),
        // Neither actuator marks the Machine of a server that Nova could not build as Failed.
        // The older provider sets no providerID, and reports ERROR for whatever it will retry.
        _ if reports_error(successor) && successor.bound_instance_id().is_some() => {
            Some("its server is in ERROR, and `machineguard why` gives Nova's reason")
        }
        _ => None,
    }
}

fn reports_error(successor: &Object) -> bool {
    let state = successor.metadata.annotations.get(names::STATE_ANNOTATION);
    successor.view.status.node_ref.is_none() && state.is_some_and(|it| it == "ERROR")
}

/// `timeout` is for each wait. `say` hears of each step, and of each change in what is awaited.
pub async fn execute(
    client: &Client,
    snapshot: &Snapshot,
    plan: &Plan,
    timeout: Duration,
    say: &dyn Fn(&str),
) -> Result<(), Unfinished> {
    let old = snapshot.machine(&plan.machine).filter(|_| plan.obstacles.is_empty());
    let old = old.ok_or(Unfinished::Obstructed)?;
    let (successor, manifest) = match &plan.course {
        Course::Create { successor, manifest } => (successor, Some(manifest)),
        Course::Resume { successor } => (successor, None),
        Course::Replaced { .. } | Course::ChangeTemplate { .. } => {
            return Err(Unfinished::Obstructed);
        }
    };
    let run = Run {
        client,
        machines: resources::machine_api(client, Kind::Machine, &old.metadata.namespace),
        start: snapshot,
        old,
        successor: successor.clone(),
        timeout,
        say,
    };
    if let Some(manifest) = manifest {
        run.create(manifest).await?;
    }
    run.until(DOUBT_REFUSALS_FOR, async || run.hand_over().await).await?;
    run.until(DOUBT_REFUSALS_FOR, async || run.old_is_gone().await).await
}

/// One look at the cluster: the wait is over, for better or worse, or goes on for this reason.
type Look = kube::Result<ControlFlow<Result<(), Unfinished>, String>>;

struct Run<'a> {
    client: &'a Client,
    machines: Api<DynamicObject>,
    /// The cluster as the plan saw it.
    start: &'a Snapshot,
    old: &'a Object,
    successor: String,
    timeout: Duration,
    say: &'a dyn Fn(&str),
}

impl Run<'_> {
    async fn create(&self, manifest: &Value) -> Result<(), Unfinished> {
        // The plan was read a moment ago, so a refusal here is meant.
        self.until(Duration::ZERO, async || {
            let object =
                serde_json::from_value(manifest.clone()).map_err(kube::Error::SerdeError)?;
            match self.machines.create(&PostParams::default(), &object).await {
                Ok(_) => (self.say)(&format!("created {}", self.successor)),
                // Its settings may differ, which only a new plan can tell.
                Err(error) if status_code(&error) == Some(409) => {
                    return Ok(Break(Err(Unfinished::Overtaken(self.successor.clone()))));
                }
                Err(error) => return Err(error),
            }
            Ok(Break(Ok(())))
        })
        .await
    }

    /// Deletes the old Machine if its successor serves and nothing else objects.
    async fn hand_over(&self) -> Look {
        let (name, old) = (&self.successor, self.old);
        let new = self.get(name).await?.filter(|new| successor::succeeds(new, old));
        let Some(new) = new else {
            return Ok(Break(Err(Unfinished::SuccessorDeleted(name.clone()))));
        };
        if new.is_deleting() || failure(&new).is_some() {
            let now = self.now().await?;
            let old = now.machine(old.name()).unwrap_or(old);
            if let Some(doom) = Unfinished::if_doomed(&now, old, &new) {
                return Ok(Break(Err(doom)));
            }
        }
        let node_ready = match snapshot::node_name(&new) {
            Some(node) => snapshot::node_is_ready(self.client, node).await?,
            None => false,
        };
        if let Some(why) = snapshot::unready(&new, node_ready) {
            let hint = format!("; its provider reports an error, see `machineguard why {name}`");
            let hint = if reports_error(&new) { hint.as_str() } else { "" };
            return Ok(Continue(format!("{name} {why}{hint}")));
        }

        // Booting takes minutes, so what the plan saw of the others is stale.
        let now = self.now().await?;
        let Some(old) = now.machine(old.name()).filter(|found| self.is_old(found)) else {
            return Ok(Break(Ok(())));
        };
        let mut objections = members::objections(&now, old);
        objections.extend(
            now.owner_of(old).map(|set| {
                format!("{} {} now manages {}", set.kind.as_str(), set.name(), old.name())
            }),
        );
        if !objections.is_empty() {
            return Ok(Continue(format!("not deleting {}: {}", old.name(), objections.join("; "))));
        }
        let same = Preconditions { uid: Some(old.metadata.uid.clone()), resource_version: None };
        match self.machines.delete(old.name(), &DeleteParams::default().preconditions(same)).await {
            Ok(_) => (self.say)(&format!("{name} is Running and Ready; deleting {}", old.name())),
            // Gone already, whether or not another Machine has taken its name.
            Err(error) if matches!(status_code(&error), Some(404 | 409)) => {}
            Err(error) => return Err(error),
        }
        Ok(Break(Ok(())))
    }

    async fn old_is_gone(&self) -> Look {
        let name = self.old.name();
        let Some(old) = self.get(name).await?.filter(|found| self.is_old(found)) else {
            return Ok(Break(Ok(())));
        };
        let hooks = &old.view.machine.lifecycle_hooks;
        let hooks = hooks.pre_drain.iter().chain(&hooks.pre_terminate);
        let held = listed(hooks.map(|hook| match hook.name.as_str() {
            ETCD_HOOK => match members::etcd_chore(self.start, self.old) {
                Some(chore) => format!("{ETCD_HOOK} ({chore})"),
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

    async fn now(&self) -> kube::Result<Snapshot> {
        let Snapshot { cluster, kubectl, .. } = self.start;
        Snapshot::read(self.client, &self.old.metadata.namespace, cluster.clone(), kubectl.clone())
            .await
    }

    fn is_old(&self, machine: &Object) -> bool {
        machine.metadata.uid == self.old.metadata.uid
    }

    async fn get(&self, name: &str) -> kube::Result<Option<Object>> {
        let stored = self.machines.get_opt(name).await?;
        Ok(stored.map(|stored| resources::to_object(Kind::Machine, stored, &self.start.cluster)))
    }

    /// Outlasts passing errors, since API servers restart while the control plane changes.
    /// A 401 or 403 is final once it has lasted for `doubt`.
    async fn until(
        &self,
        mut doubt: Duration,
        look: impl AsyncFn() -> Look,
    ) -> Result<(), Unfinished> {
        let started = tokio::time::Instant::now();
        let (mut said, mut refused_since) = (String::new(), None);
        loop {
            let earlier_refusal = refused_since.take();
            let reason = match tokio::time::timeout(ATTEMPT_TIMEOUT, look()).await {
                Ok(Ok(Break(end))) => return end,
                Ok(Ok(Continue(reason))) => reason,
                Ok(Err(kube::Error::Api(status))) => {
                    match status.code {
                        401 | 403 => {
                            let since = earlier_refusal.unwrap_or_else(tokio::time::Instant::now);
                            if since.elapsed() >= doubt {
                                return Err(Unfinished::Refused(status.message));
                            }
                            refused_since = Some(since);
                        }
                        // A time-out, a listing that expired, throttling, or an outage.
                        408 | 410 | 429.. => doubt = DOUBT_REFUSALS_AFTER_OUTAGE_FOR,
                        _ => return Err(Unfinished::Refused(status.message)),
                    }
                    format!("the API server answered {}: {}", status.code, status.message)
                }
                Ok(Err(_)) | Err(_) => {
                    doubt = DOUBT_REFUSALS_AFTER_OUTAGE_FOR;
                    "the API server does not answer".to_owned()
                }
            };
            if started.elapsed() >= self.timeout {
                return Err(Unfinished::TimedOut(reason));
            }
            if reason != said {
                (self.say)(&format!("waiting: {reason}"));
                said = reason;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use machineguard_model::ClusterInfo;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_server_in_error_dooms_a_successor_that_never_ran() {
        let doomed = |(state, id, node): (&str, &str, Option<&str>)| {
            let raw = json!({
                "metadata": {"annotations": {names::STATE_ANNOTATION: state}},
                "spec": {"providerID": id},
                "status": {"phase": "Provisioned", "nodeRef": node.map(|name| json!({"name": name}))},
            });
            let successor = Object::new(Kind::Machine, raw, "machines", &ClusterInfo::default());
            failure(&successor).is_some()
        };
        let id = "openstack:///id";
        assert!(doomed(("ERROR", id, None)));
        for case in [("BUILD", id, None), ("ERROR", id, Some("master-0")), ("ERROR", "", None)] {
            assert!(!doomed(case), "{case:?}");
        }
    }
}
