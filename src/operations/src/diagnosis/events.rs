//! The failures that controllers reported in Events, by the UID of the Machine or set.

use std::cmp::Reverse;
use std::collections::HashMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use kube::{Api, Client};
use machineguard_cluster::{RECONCILER_NAME, resources};
use machineguard_model::{Kind, Object, names};

use super::{Evidence, Partial, redacted};

/// For one object.
const MAX_FAILURES: usize = 5;
/// The AWS provider reports these as failures while it waits for EC2.
const WAITS: [&str; 2] = ["requeue in: ", "eventual-consistency discrepancy"];
/// How the reason of a success starts.
const OPERATIONS: [&str; 3] = ["create", "update", "delete"];

#[derive(Default)]
pub(super) struct Failures(HashMap<String, History>);

#[derive(Default)]
struct History {
    /// Newest first.
    failures: Vec<Failure>,
    /// When each operation last succeeded.
    successes: HashMap<String, Timestamp>,
}

#[derive(Clone, Debug)]
pub(super) struct Failure {
    /// Such as `create` or `createport`.
    pub operation: String,
    pub quote: Evidence,
    time: Option<Timestamp>,
}

impl Failures {
    pub async fn read(client: &Client, namespace: &str) -> Partial<Self> {
        let api = Api::<Event>::namespaced(client.clone(), namespace);
        Partial::read(resources::list(api, ListParams::default()), Self::add).await
    }

    pub fn add(&mut self, event: Event) {
        let (time, reason) = (last_seen(&event), event.reason.as_deref().unwrap_or_default());
        let kind = event.involved_object.kind.as_deref();
        let Some(uid) = event.involved_object.uid.filter(|uid| !uid.is_empty()) else { return };
        if kind.is_some_and(|kind| Kind::of(names::API_GROUP, kind).is_none()) {
            return;
        }
        let (operation, message) = (operation(reason), event.message.unwrap_or_default());
        // Of our own Events, only the actuator's are a provider's. The rest would be an echo.
        let is_ours = event.source.and_then(|it| it.component).as_deref() == Some(RECONCILER_NAME);
        // The OpenStack provider gives `FailedCreateVolume` the type Normal.
        if reason.starts_with("Failed") || (event.type_.as_deref() == Some("Warning") && !is_ours) {
            if !message.trim().is_empty() && !WAITS.iter().any(|wait| message.contains(wait)) {
                let quote = Evidence::new(&format!("Event {reason}"), &redacted(&message));
                self.0.entry(uid).or_default().add(Failure { operation, quote, time });
            }
        } else if let Some(time) = time
            && OPERATIONS.iter().any(|it| operation.starts_with(it))
        {
            let last = self.0.entry(uid).or_default().successes.entry(operation).or_insert(time);
            *last = time.max(*last);
        }
    }

    /// Newest first, without those that the object has got past.
    pub fn of(&self, object: &Object) -> Vec<Failure> {
        let Some(History { failures, successes }) = self.0.get(&object.metadata.uid) else {
            return Vec::new();
        };
        let deleted: Option<Timestamp> = object.metadata.deletion_timestamp.parse().ok();
        let has_launched =
            matches!(object.machine_api().status.phase.as_str(), "Provisioned" | "Running");
        let is_outdated = |Failure { operation, time, .. }: &Failure| {
            let mut later = successes.iter().filter(|(_, at)| Some(**at) > *time);
            later.any(|(success, _)| operation.starts_with(success))
                || (operation.starts_with("create") && (has_launched || deleted.is_some()))
                || (!operation.starts_with("delete") && *time < deleted)
        };
        failures.iter().filter(|failure| !is_outdated(failure)).cloned().collect()
    }
}

impl History {
    fn add(&mut self, failure: Failure) {
        match self.failures.iter_mut().find(|known| known.quote == failure.quote) {
            Some(known) => known.time = known.time.max(failure.time),
            // Events are listed by name, which within a second is from the oldest to the newest.
            None => self.failures.insert(0, failure),
        }
        self.failures.sort_by_key(|failure| Reverse(failure.time));
        self.failures.truncate(MAX_FAILURES);
    }
}

/// The same for a failure and its success, as for `FailedCreateServer` and `Created`. It is in lower
/// case, since the library of the OpenStack provider records that reason as `Failedcreateserver`.
fn operation(reason: &str) -> String {
    let stem = reason.trim_start_matches("Failed").trim_start_matches("Successful").to_lowercase();
    stem.trim_end_matches("server").trim_end_matches('d').to_owned()
}

/// The two APIs for Events keep the time in different fields.
fn last_seen(event: &Event) -> Option<Timestamp> {
    let repeated = event.series.as_ref().and_then(|series| series.last_observed_time.as_ref());
    let new = repeated.or(event.event_time.as_ref()).map(|time| time.0);
    let old = event.last_timestamp.as_ref().or(event.first_timestamp.as_ref()).map(|time| time.0);
    new.max(old).or(event.metadata.creation_timestamp.as_ref().map(|time| time.0))
}

#[cfg(test)]
mod tests {
    use machineguard_model::ClusterInfo;
    use serde_json::{Value, from_value, json};

    use super::*;

    fn event(kind: &str, reason: &str, minute: u8) -> Value {
        json!({
            "metadata": {},
            "involvedObject": {"kind": "Machine", "name": "a", "uid": "1"},
            "type": kind,
            "reason": reason,
            "message": format!("{reason} {minute}"),
            "lastTimestamp": format!("2024-01-01T00:{minute:02}:00Z"),
        })
    }

    fn quoted(phase: &str, deleted: Option<&str>, events: &[Value]) -> Vec<String> {
        let mut all = Failures::default();
        events.iter().for_each(|event| all.add(from_value(event.clone()).unwrap()));
        let metadata = json!({"name": "a", "uid": "1", "deletionTimestamp": deleted});
        let raw = json!({"metadata": metadata, "status": {"phase": phase}});
        let machine = Object::new(Kind::Machine, raw, "n", &ClusterInfo::default());
        all.of(&machine).into_iter().map(|failure| failure.quote.text).collect()
    }

    #[test]
    fn only_a_later_success_of_the_same_operation_outdates_a_failure() {
        let after = |failure, success, minute| {
            let events = [event("Warning", failure, 5), event("Normal", success, minute)];
            quoted("Provisioning", None, &events).len()
        };
        assert_eq!(after("FailedCreate", "Create", 6), 0);
        assert_eq!(after("FailedCreatePort", "Created", 6), 0);
        assert_eq!(after("FailedCreatePort", "SuccessfulCreatePort", 6), 0);
        assert_eq!(after("FailedCreateServer", "SuccessfulCreatePort", 6), 1);
        assert_eq!(after("FailedUpdate", "Updated", 4), 1);
        assert_eq!(after("Failedcreateport", "Successfulcreateport", 6), 0);
        assert_eq!(after("Failedcreateserver", "Created", 6), 0);
        assert_eq!(after("Failedcreateserver", "Successfulcreateport", 6), 1);
    }

    #[test]
    fn what_a_machine_has_got_past_is_left_out() {
        let events = [("Failedcreateserver", 1), ("FailedUpdate", 2), ("FailedDelete", 4)]
            .map(|(reason, minute)| event("Warning", reason, minute));
        assert_eq!(quoted("Provisioned", None, &events), ["FailedDelete 4", "FailedUpdate 2"]);
        assert_eq!(quoted("Deleting", Some("2024-01-01T00:03:00Z"), &events), ["FailedDelete 4"]);
    }

    #[test]
    fn a_namesake_an_echo_and_a_wait_are_no_failures() {
        let mut events = ["FailedCreate", "CannotLaunch", "FailedUpdate", "FailedCreateVolume"]
            .map(|reason| event("Warning", reason, 1));
        events[0]["involvedObject"]["uid"] = json!("0");
        events[1]["source"] = json!({"component": RECONCILER_NAME});
        events[2]["message"] = json!("a: reconciler failed to Update machine: requeue in: 20s");
        events[3]["type"] = json!("Normal");
        assert_eq!(quoted("Provisioning", None, &events), ["FailedCreateVolume 1"]);
    }

    #[test]
    fn the_newest_few_are_kept_whichever_api_wrote_them() {
        let mut events: Vec<_> = (10..50).map(|it| event("Warning", "FailedCreate", it)).collect();
        events[0]["series"] = json!({"lastObservedTime": "2024-01-01T01:00:00.000000Z"});
        let expected = [10, 49, 48, 47, 46].map(|minute| format!("FailedCreate {minute}"));
        assert_eq!(quoted("Provisioning", None, &events), expected);
    }
}
