//! Carrying out a plan, stage by stage.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use machineguard_cloud::{OwnedResources, Removal};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::resource::{Owner, Ownership, Purpose, Resource};
use machineguard_model::text::one_line;
use tokio::time::{Instant, sleep_until};

use super::{Left, Plan, Reason, Step};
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
    /// What remains, given a survey taken afterwards. Listings lag, so what is gone stays gone.
    pub fn remains(&self, survey: Vec<Resource>, claims: &Claims) -> Vec<Left> {
        let survey = survey.into_iter().filter(|found| !self.gone.contains(&found.id)).collect();
        let Plan { steps, mut left, .. } = Plan::new(&survey, claims);
        for step in steps {
            if let Step::Delete { resource, .. } = step {
                let why = self.failed.get(&resource.id).map_or("it was not in the plan", |why| why);
                left.push(Left { reason: Reason::NotRemoved(why.to_owned()), resource });
            }
        }
        left
    }
}

/// Which of `kept` the cloud no longer has. `survey` was taken afterwards.
pub async fn lost(
    kept: &[Resource],
    survey: &[Resource],
    owned_resources: &dyn OwnedResources,
    owner: &Owner,
) -> Result<Vec<Resource>, Unknown> {
    let mut lost = Vec::new();
    for volume in kept {
        // Once it is detached, a volume without a mark is in no survey.
        let now = match survey.iter().find(|found| found.id == volume.id) {
            Some(listed) => Some(listed.clone()),
            None => owned_resources.get(owner, volume.kind, &volume.id).await?,
        };
        if now.is_none_or(|now| now.deleting) {
            lost.push(volume.clone());
        }
    }
    Ok(lost)
}

/// Touches nothing but what `steps` name. Each stage may wait and retry for `wait_limit`.
pub async fn execute(
    steps: &[Step],
    owned_resources: &dyn OwnedResources,
    owner: &Owner,
    wait_limit: Duration,
    mut report: impl FnMut(Progress<'_>),
) -> Outcome {
    let mut outcome = Outcome::default();
    let stages: Vec<&[Step]> = steps.chunk_by(|a, b| a.stage() == b.stage()).collect();
    for stage in stages {
        let deadline = Instant::now() + wait_limit;
        let mut pause = FIRST_PAUSE;
        let mut pending: Vec<Task> = stage.iter().map(Task::new).collect();
        while !pending.is_empty() {
            let last_round = Instant::now() >= deadline;
            let mut unfinished = Vec::new();
            for mut task in pending {
                let (step, id) = (task.step, &task.step.resource().id);
                let failure = match task.advance(owned_resources, owner, steps, &outcome).await {
                    State::Done => {
                        report(Progress::Done(step));
                        outcome
                            .gone
                            .extend(matches!(step, Step::Delete { .. }).then(|| id.clone()));
                        continue;
                    }
                    State::Waiting(why) if !last_round => {
                        if why != task.last_said {
                            report(Progress::Waiting(step, &why));
                        }
                        unfinished.push(Task { last_said: why, ..task });
                        continue;
                    }
                    State::Waiting(why) => format!("timed out: {why}"),
                    State::Failed(why) => why,
                };
                report(Progress::Failed(step, &failure));
                outcome.failed.insert(id.clone(), failure);
            }
            pending = unfinished;
            if !pending.is_empty() {
                sleep_until(deadline.min(Instant::now() + pause)).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }
    outcome
}

enum State {
    Done,
    Waiting(String),
    Failed(String),
}

struct Task<'a> {
    step: &'a Step,
    accepted: bool,
    last_said: String,
}

impl<'a> Task<'a> {
    fn new(step: &'a Step) -> Self {
        Self { step, accepted: false, last_said: String::new() }
    }

    async fn advance(
        &mut self,
        owned_resources: &dyn OwnedResources,
        owner: &Owner,
        steps: &[Step],
        outcome: &Outcome,
    ) -> State {
        match self.attempt(owned_resources, owner, steps, outcome).await {
            Ok(state) => state,
            Err(error) => match error.cause {
                Cause::Throttled | Cause::Timeout | Cause::Unavailable => {
                    State::Waiting(error.to_string())
                }
                _ => State::Failed(error.to_string()),
            },
        }
    }

    async fn attempt(
        &mut self,
        owned_resources: &dyn OwnedResources,
        owner: &Owner,
        steps: &[Step],
        outcome: &Outcome,
    ) -> Result<State, Unknown> {
        if let Some(id) = blocker(self.step, outcome) {
            return Ok(State::Failed(format!("skipped, because {id} is still there")));
        }
        let planned = self.step.resource();
        let Some(current) = owned_resources.get(owner, planned.kind, &planned.id).await? else {
            return Ok(State::Done);
        };
        // Ownership that rests on a neighbour may lapse while a deletion is under way.
        if !self.accepted
            && let Some(change) = change(planned, &current)
        {
            return Ok(State::Failed(change.to_owned()));
        }
        if let Step::Revoke { others, .. } = self.step {
            // A group that still has members keeps the rules that let them through.
            let emptied = |id: &&String| {
                steps
                    .iter()
                    .all(|step| step.resource().id != **id || blocker(step, outcome).is_none())
            };
            let others: Vec<String> = others.iter().filter(emptied).cloned().collect();
            if others.is_empty() {
                return Ok(State::Failed("skipped, because those groups stay".to_owned()));
            }
            owned_resources.revoke_references(&planned.id, &others).await?;
            return Ok(State::Done);
        }
        if !self.accepted && !current.deleting {
            match owned_resources.remove(planned.kind, &planned.id).await? {
                Removal::Accepted => self.accepted = true,
                Removal::InUse(words) => return Ok(State::Waiting(format!("in use: {words}"))),
            }
        }
        Ok(State::Waiting("waiting for it to go".to_owned()))
    }
}

fn blocker<'a>(step: &'a Step, outcome: &Outcome) -> Option<&'a String> {
    match step {
        Step::Delete { after, .. } => after.iter().find(|id| !outcome.gone.contains(*id)),
        Step::Revoke { .. } => None,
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
