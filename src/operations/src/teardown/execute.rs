//! Carrying out a plan, stage by stage.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use std::{fmt, mem};

use machineguard_cloud::{OwnedResources, Removal};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::resource::{Owner, Ownership, Purpose, Resource};
use machineguard_model::text::one_line;
use tokio::time::{Instant, sleep_until};

use super::{LeaveReason, Leftover, Plan, Step};
use crate::leaks::Claims;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    Waiting(&'a Step, &'a str),
    Done(&'a Step),
    Failed(&'a Step, &'a str),
}

impl fmt::Display for Progress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting(step, why) => write!(f, "{step}: {}", one_line(why)),
            Self::Done(step) => write!(f, "{step}: done"),
            Self::Failed(step, why) => write!(f, "{step}: failed: {}", one_line(why)),
        }
    }
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// The ids that the cloud confirmed to be gone.
    pub gone: BTreeSet<String>,
    /// An id to why it is not.
    pub failed: BTreeMap<String, String>,
}

impl Outcome {
    /// What remains, given what was `listed` afterwards. Listings lag, so what is gone stays gone.
    pub fn remains(&self, listed: Vec<Resource>, claims: &Claims) -> Vec<Leftover> {
        let cloud = listed.into_iter().filter(|found| !self.gone.contains(&found.id)).collect();
        let Plan { steps, mut left, .. } = Plan::new(&cloud, claims);
        for step in steps {
            if let Step::Delete { resource, .. } = step {
                let why = self.failed.get(&resource.id).map_or("it was not in the plan", |why| why);
                left.push(Leftover { reason: LeaveReason::NotRemoved(why.to_owned()), resource });
            }
        }
        left
    }
}

/// Which of `kept` the cloud no longer has. `listed` is from afterwards.
pub async fn lost_volumes(
    kept: &[Resource],
    listed: &[Resource],
    account: &dyn OwnedResources,
    owner: &Owner,
) -> Result<Vec<Resource>, Unknown> {
    let mut lost = Vec::new();
    for volume in kept {
        // Once it is detached, a volume without a mark is in no listing.
        let now = match listed.iter().find(|found| found.id == volume.id) {
            Some(found) => Some(found.clone()),
            None => account.get(owner, volume.kind, &volume.id).await?,
        };
        if now.is_none_or(|now| now.deleting) {
            lost.push(volume.clone());
        }
    }
    Ok(lost)
}

/// Touches nothing but what `steps` name. Each stage may wait and retry for `timeout`.
pub async fn execute(
    steps: &[Step],
    account: &dyn OwnedResources,
    owner: &Owner,
    timeout: Duration,
    mut report: impl FnMut(Progress<'_>),
) -> Outcome {
    let mut run = Run { steps, account, owner, outcome: Outcome::default() };
    let stages: Vec<&[Step]> = steps.chunk_by(|a, b| a.stage() == b.stage()).collect();
    for stage in stages {
        let deadline = Instant::now() + timeout;
        let mut pause = FIRST_PAUSE;
        let new = |step| Task { step, accepted: false, last_reported: String::new() };
        let mut pending: Vec<Task> = stage.iter().map(new).collect();
        while !pending.is_empty() {
            let last_round = Instant::now() >= deadline;
            for mut task in mem::take(&mut pending) {
                let (step, id) = (task.step, &task.step.resource().id);
                let failure = match run.attempt(&mut task).await.unwrap_or_else(State::after) {
                    State::Done => {
                        report(Progress::Done(step));
                        run.outcome.gone.extend(step.is_deletion().then(|| id.clone()));
                        continue;
                    }
                    State::Waiting(why) if !last_round => {
                        if why != task.last_reported {
                            report(Progress::Waiting(step, &why));
                        }
                        pending.push(Task { last_reported: why, ..task });
                        continue;
                    }
                    State::Waiting(why) => format!("timed out: {why}"),
                    State::Failed(why) => why,
                };
                report(Progress::Failed(step, &failure));
                run.outcome.failed.insert(id.clone(), failure);
            }
            if !pending.is_empty() {
                sleep_until(deadline.min(Instant::now() + pause)).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }
    run.outcome
}

enum State {
    Done,
    Waiting(String),
    Failed(String),
}

impl State {
    fn after(error: Unknown) -> Self {
        let passes = matches!(error.cause, Cause::Throttled | Cause::Timeout | Cause::Unavailable);
        if passes { Self::Waiting(error.to_string()) } else { Self::Failed(error.to_string()) }
    }
}

struct Task<'a> {
    step: &'a Step,
    accepted: bool,
    last_reported: String,
}

struct Run<'a> {
    steps: &'a [Step],
    account: &'a dyn OwnedResources,
    owner: &'a Owner,
    outcome: Outcome,
}

impl Run<'_> {
    async fn attempt(&self, task: &mut Task<'_>) -> Result<State, Unknown> {
        if let Some(id) = self.blocker(task.step) {
            return Ok(State::Failed(format!("skipped, because {id} is still there")));
        }
        let planned = task.step.resource();
        let Some(current) = self.account.get(self.owner, planned.kind, &planned.id).await? else {
            return Ok(State::Done);
        };
        // Ownership that rests on a neighbour may lapse while a deletion is under way.
        if let Some(change) = change(planned, &current).filter(|_| !task.accepted) {
            return Ok(State::Failed(change.to_owned()));
        }
        if let Step::Revoke { others, .. } = task.step {
            // A group that still has members keeps the rules that let them through.
            let blocked = self.steps.iter().filter(|step| self.blocker(step).is_some());
            let emptied = |id: &&String| blocked.clone().all(|step| step.resource().id != **id);
            let others: Vec<String> = others.iter().filter(emptied).cloned().collect();
            if others.is_empty() {
                return Ok(State::Failed("skipped, because those groups stay".to_owned()));
            }
            self.account.revoke_references(&planned.id, &others).await?;
            return Ok(State::Done);
        }
        if !task.accepted && !current.deleting {
            match self.account.remove(planned.kind, &planned.id).await? {
                Removal::Accepted => task.accepted = true,
                Removal::InUse(words) => return Ok(State::Waiting(format!("in use: {words}"))),
            }
        }
        Ok(State::Waiting("waiting for it to go".to_owned()))
    }

    fn blocker<'s>(&self, step: &'s Step) -> Option<&'s String> {
        let Step::Delete { after, .. } = step else { return None };
        after.iter().find(|id| !self.outcome.gone.contains(*id))
    }
}

/// Why the plan no longer holds for this resource.
fn change(planned: &Resource, current: &Resource) -> Option<&'static str> {
    // One that was the cluster's through its instance is unmarked once that instance has gone.
    let disowned = match current.ownership {
        Ownership::Owned(_) => false,
        Ownership::Foreign(_) => true,
        Ownership::Unmarked => planned.attached_to.is_none(),
    };
    if current.protected {
        Some("it is protected from deletion")
    } else if disowned {
        Some("it is no longer marked as the cluster's")
    } else if current.purpose == Purpose::PersistentVolume {
        Some("it has become a PersistentVolume's")
    } else if current.deletes_with_it.iter().any(|id| !planned.deletes_with_it.contains(id)) {
        Some("another volume has been set to be deleted with it")
    } else if current.control_plane && planned.stopped && !current.stopped {
        Some("it is a master, and has been started")
    } else if current.attached_to.is_some() && current.attached_to != planned.attached_to {
        Some("it has been attached to something else")
    } else {
        None
    }
}
