//! How a controller's container is doing, by the status of its pod. Pure.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::age::{elapsed, is_recent};

/// For an image to be pulled, and then for the lock of the run before to lapse.
const START_TIME: Duration = Duration::from_secs(300);
/// After a run of this length, the kubelet forgets the crashes before it.
const STABLE_RUN: Duration = Duration::from_secs(600);
const LOOP_RESTARTS: i32 = 3;

/// From the best to the worst, with the kubelet's or the scheduler's reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Run {
    Running,
    Starting,
    CrashLoop(String),
    NotRunning(String),
    /// A gathering may have a pod's logs without its status.
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct Container {
    pub pod: String,
    pub run: Run,
    pub elects_a_leader: bool,
    /// The end of the last run's log, which the kubelet keeps in the pod's status.
    pub last_words: String,
}

impl Container {
    /// Of the pods that have the container, the one that does best. A roll-out has two.
    pub fn best(pods: &[Pod], name: &str, now: Timestamp) -> Option<Self> {
        pods.iter().filter_map(|pod| Self::of(pod, name, now)).min_by_key(|it| it.run.clone())
    }

    pub fn of(pod: &Pod, name: &str, now: Timestamp) -> Option<Self> {
        let spec = pod.spec.iter().flat_map(|it| &it.containers).find(|it| it.name == name);
        let statuses = pod.status.iter().flat_map(|it| it.container_statuses.iter().flatten());
        let status = statuses.into_iter().find(|it| it.name == name);
        if spec.is_none() && status.is_none() {
            return None;
        }
        let states = status.into_iter().flat_map(|it| [&it.state, &it.last_state]).flatten();
        let ended = states.into_iter().find_map(|state| state.terminated.as_ref());
        Some(Self {
            pod: pod.metadata.name.clone()?,
            run: run(pod, status, now),
            elects_a_leader: (spec.into_iter().flat_map(|it| it.args.iter().flatten()))
                .any(|it| matches!(&**it, "--leader-elect" | "--leader-elect=true")),
            last_words: ended.and_then(|it| it.message.clone()).unwrap_or_default(),
        })
    }
}

fn run(pod: &Pod, container: Option<&ContainerStatus>, now: Timestamp) -> Run {
    let is_new =
        |time: &Option<Time>| time.as_ref().is_some_and(|it| is_recent(it.0, START_TIME, now));
    let status = pod.status.clone().unwrap_or_default();
    if pod.metadata.deletion_timestamp.is_some() {
        return Run::NotRunning("it is being deleted".to_owned());
    }
    if let Some(phase @ ("Failed" | "Succeeded")) = status.phase.as_deref() {
        return Run::NotRunning(details(phase, [&status.reason, &status.message]));
    }
    let state = container.and_then(|it| it.state.clone()).unwrap_or_default();
    let crashes = container.and_then(crashes);
    if let Some(running) = state.running {
        // Between two crashes it runs for as long as it waits for its lock.
        return match (is_new(&running.started_at), crashes) {
            (true, Some(crashes)) => Run::CrashLoop(crashes),
            (true, None) => Run::Starting,
            (false, _) => Run::Running,
        };
    }
    let waiting = state.waiting.unwrap_or_default();
    let unscheduled = (status.conditions.iter().flatten())
        .find(|it| it.type_ == "PodScheduled" && it.status == "False");
    match (waiting.reason.as_deref(), unscheduled, container) {
        (Some("CrashLoopBackOff"), _, Some(container)) => {
            Run::CrashLoop(format!("CrashLoopBackOff, {}", restarts(container)))
        }
        (None, Some(why), _) => Run::NotRunning(details("Pending", [&why.reason, &why.message])),
        (None, _, _) if crashes.is_some() => Run::CrashLoop(crashes.unwrap_or_default()),
        (None, _, _)
            if state.terminated.is_none() && status.phase.as_deref() != Some("Pending") =>
        {
            Run::Unknown
        }
        (None | Some("ContainerCreating" | "PodInitializing"), _, _)
            if is_new(&pod.metadata.creation_timestamp) || state.terminated.is_some() =>
        {
            Run::Starting
        }
        (reason, _, _) => Run::NotRunning(details(reason.unwrap_or("Pending"), [&waiting.message])),
    }
}

/// Says so if it has often restarted, and its last run was a short one that failed.
fn crashes(container: &ContainerStatus) -> Option<String> {
    let states = [&container.state, &container.last_state].into_iter().flatten();
    let last = states.into_iter().find_map(|state| state.terminated.as_ref())?;
    let times = last.started_at.as_ref().zip(last.finished_at.as_ref());
    let was_short = times.is_none_or(|(start, end)| elapsed(start.0, end.0) < STABLE_RUN);
    (container.restart_count >= LOOP_RESTARTS && last.exit_code != 0 && was_short)
        .then(|| restarts(container))
}

fn restarts(container: &ContainerStatus) -> String {
    let count = format!("{} restarts", container.restart_count);
    match container.last_state.as_ref().and_then(|state| state.terminated.as_ref()) {
        Some(last) => {
            details(&format!("{count}, last with exit code {}", last.exit_code), [&last.reason])
        }
        None => count,
    }
}

fn details<const N: usize>(opening: &str, parts: [&Option<String>; N]) -> String {
    parts.into_iter().flatten().fold(opening.to_owned(), |all, part| format!("{all}: {part}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn at(minute: u8) -> String {
        format!("2024-01-01T00:{minute:02}:00Z")
    }

    fn pod(restarts: i32, state: Value, last_run: [u8; 2]) -> Pod {
        let [start, end] = last_run.map(at);
        let last = json!({"terminated": {"exitCode": 2, "startedAt": start, "finishedAt": end}});
        let status =
            json!({"name": "c", "restartCount": restarts, "state": state, "lastState": last});
        from_value(json!({
            "metadata": {"name": "p", "creationTimestamp": at(0)},
            "spec": {"containers": [{"name": "c"}]},
            "status": {"containerStatuses": [status]},
        }))
        .unwrap()
    }

    fn at_half_past(pods: &[Pod]) -> Run {
        Container::best(pods, "c", at(30).parse().unwrap()).unwrap().run
    }

    #[test]
    fn a_crash_loop_is_seen_between_its_crashes_and_old_restarts_are_not_one() {
        let running = |since| json!({"running": {"startedAt": at(since)}});
        assert!(matches!(at_half_past(&[pod(9, running(29), [21, 24])]), Run::CrashLoop(_)));
        assert_eq!(at_half_past(&[pod(9, running(20), [12, 15])]), Run::Running);
        assert_eq!(at_half_past(&[pod(9, running(29), [1, 28])]), Run::Starting);
        assert_eq!(at_half_past(&[pod(1, running(29), [27, 28])]), Run::Starting);
    }

    #[test]
    fn a_container_without_a_state_is_not_said_to_be_down_unless_its_pod_is_pending() {
        let in_phase = |phase: Value| {
            let (metadata, spec) = (json!({"name": "p"}), json!({"containers": [{"name": "c"}]}));
            let pod = json!({"metadata": metadata, "spec": spec, "status": {"phase": phase}});
            at_half_past(&[from_value(pod).unwrap()])
        };
        assert_eq!(in_phase(Value::Null), Run::Unknown);
        assert_eq!(in_phase(json!("Running")), Run::Unknown);
        assert_eq!(in_phase(json!("Pending")), Run::NotRunning("Pending".to_owned()));
    }

    #[test]
    fn a_pod_that_cannot_start_counts_only_if_no_other_runs() {
        let stuck = pod(0, json!({"waiting": {"reason": "ImagePullBackOff"}}), [0, 0]);
        let working = pod(0, json!({"running": {"startedAt": at(0)}}), [0, 0]);
        assert_eq!(at_half_past(&[stuck.clone(), working]), Run::Running);
        assert_eq!(at_half_past(&[stuck]), Run::NotRunning("ImagePullBackOff".to_owned()));
    }
}
