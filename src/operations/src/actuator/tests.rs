//! The state machine, as tables.

#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use std::time::Duration;

use jiff::Timestamp;
use machineguard_cloud::{CreateError, Instance, Progress, Stage};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::machine_api::Address;
use machineguard_model::names::SKIP_DRAIN_ANNOTATION;
use machineguard_model::{ClusterInfo, Kind, Object, Platform, Version, names};
use serde_json::{Value, json};

use super::state_machine::{self, Decision, Next, Outcome, TaskResult, is_waiting};
use crate::diagnosis::{LOCATION_ANNOTATION, SharedInstance};

const NOW: &str = "2030-01-01T01:00:00Z";
const LONG_AGO: &str = "2030-01-01T00:00:00Z";

/// An adopted AWS Machine, changed by each of `traits`.
fn machine(traits: &str) -> Object {
    let mut raw = json!({
        "metadata": {
            "name": "m",
            "labels": {names::CLUSTER_LABEL: "c"},
            "finalizers": [names::MACHINE_FINALIZER],
        },
        "spec": {"providerSpec": {"value": {"kind": "AWSMachineProviderConfig"}}},
    });
    let hook = json!([{"name": "h", "owner": "o"}]);
    let invisible = |since| {
        json!([{
            "type": "InstanceExists", "status": "Unknown", "reason": "InstanceNotVisible",
            "message": "any words", "lastTransitionTime": since,
        }])
    };
    for word in traits.split_whitespace() {
        let (path, value) = match word {
            "new" => ("metadata.finalizers", json!([])),
            "unlabelled" => ("metadata.labels", json!({})),
            "deleted" => ("metadata.deletionTimestamp", json!(NOW)),
            "long-deleted" => ("metadata.deletionTimestamp", json!(LONG_AGO)),
            "excluded" => ("metadata.annotations", json!({SKIP_DRAIN_ANNOTATION: ""})),
            "copied" => ("metadata.annotations", json!({names::SERVER_ID_ANNOTATION: "theirs"})),
            "located" => ("metadata.annotations", json!({LOCATION_ANNOTATION: "here"})),
            "openstack" => ("spec.providerSpec.value.kind", json!("OpenstackProviderSpec")),
            "gcp" => ("spec.providerSpec.value.kind", json!("GCPMachineProviderSpec")),
            "recorded" => ("spec.providerID", json!("aws:///z/i-1")),
            "preDrain" => ("spec.lifecycleHooks.preDrain", hook.clone()),
            "preTerminate" => ("spec.lifecycleHooks.preTerminate", hook.clone()),
            "pausing" => ("spec.authoritativeAPI", json!("ClusterAPI")),
            "paused" => ("status.authoritativeAPI", json!("Migrating")),
            "node" => ("status.nodeRef", json!({"name": "n"})),
            "drained" => ("status.conditions", json!([{"type": "Drained", "status": "True"}])),
            "invisible" => ("status.conditions", invisible(NOW)),
            "long-invisible" => ("status.conditions", invisible(LONG_AGO)),
            phase => ("status.phase", json!(phase)),
        };
        *path.split('.').fold(&mut raw, |parent, key| &mut parent[key]) = value;
    }
    object(raw)
}

fn object(raw: Value) -> Object {
    Object::new(Kind::Machine, raw, "ns", &ClusterInfo::default())
}

fn instance(id: &str, stage: Stage) -> Instance {
    Instance {
        id: id.into(),
        name: "m".into(),
        location: Some("here".into()),
        provider_id: format!("cloud:///{id}"),
        state: "up".into(),
        stage,
        region: "r".into(),
        zone: "z".into(),
        size: "s".into(),
        addresses: vec![Address { kind: "InternalIP".into(), address: "10.0.0.1".into() }],
        interruptible: false,
    }
}

fn found(id: &str, stage: Stage) -> TaskResult {
    TaskResult::Found(Ok(vec![instance(id, stage)]))
}

fn outage() -> Unknown {
    Unknown::new(Cause::Unavailable, "503")
}

fn shared(is_original: bool) -> TaskResult {
    TaskResult::Shared(SharedInstance {
        instance: "i-1".into(),
        other: "ns/other".into(),
        is_original,
    })
}

fn decide(machine: &Object, result: &TaskResult, grace: Duration, now: Timestamp) -> Decision {
    state_machine::decide(machine, result, &ClusterInfo::default(), grace, now)
}

fn step(machine: &Object, result: &TaskResult) -> Decision {
    decide(machine, result, Duration::from_secs(120), NOW.parse().unwrap())
}

/// Each case expects the phase and what comes next. Deciding again, later, must write nothing.
fn check(cases: Vec<(&str, TaskResult, &str)>) {
    for (traits, result, expected) in cases {
        let decision = step(&machine(traits), &result);
        let next = match decision.next {
            Next::Do(task) => format!("{task:?}"),
            Next::Stop(Outcome::Settled) => "Settled".to_owned(),
            Next::Stop(outcome) => format!("{outcome:?}"),
        };
        let after = object(decision.machine);
        let summary =
            format!("{} {}", after.machine_api().status.phase, next.split('(').next().unwrap());
        assert_eq!(summary.trim(), expected, "{traits}: {result:?}");

        let later = NOW.parse::<Timestamp>().unwrap() + Duration::from_secs(1);
        let again = decide(&after, &result, Duration::from_secs(120), later);
        assert_eq!(again.machine, after.raw, "{traits}: {result:?}");
    }
}

#[test]
fn a_live_machine() {
    let none = || TaskResult::Found(Ok(Vec::new()));
    let refused = |error| TaskResult::Created(Err(error));
    let launched = |stage| TaskResult::Created(Ok(Progress::Done(instance("i-1", stage))));
    let unsupported = CreateError::Unsupported { field: "f".into(), reason: "r".into() };
    check(vec![
        ("new", TaskResult::None, "Find"),
        ("unlabelled", TaskResult::None, "Blocked"),
        ("Failed", TaskResult::None, "Failed Settled"),
        ("", none(), "Provisioning Create"),
        ("openstack copied", none(), "Provisioning Create"),
        ("openstack copied", found("ours", Stage::Starting), "Provisioning Waiting"),
        ("", found("i-0", Stage::Ended), "Provisioning Create"),
        ("", found("i-1", Stage::Starting), "Provisioning Waiting"),
        ("", TaskResult::Found(Err(outage())), "Retry"),
        ("Provisioning", launched(Stage::Starting), "Provisioning Find"),
        ("Provisioning", launched(Stage::Ended), "Failed Blocked"),
        ("Provisioning", refused(outage().into()), "Provisioning Retry"),
        ("Provisioning", refused(CreateError::TokenTaken), "Provisioning Waiting"),
        ("Provisioning", refused(CreateError::Ended), "Failed Blocked"),
        ("Provisioning", refused(unsupported), "Provisioning Blocked"),
        ("Provisioning", refused(CreateError::Invalid("no".into())), "Failed Blocked"),
        ("recorded", shared(false), "Provisioning Blocked"),
        ("Provisioning recorded", none(), "Provisioning Waiting"),
        ("Provisioning recorded invisible", none(), "Provisioning Waiting"),
        ("Provisioning recorded long-invisible", none(), "Failed Blocked"),
        ("Provisioning recorded", found("i-1", Stage::Started), "Provisioning Maintain"),
        ("Provisioning recorded", found("i-1", Stage::Broken("x".into())), "Provisioned Blocked"),
        ("Provisioning recorded", TaskResult::Maintained(Ok(())), "Provisioned Settled"),
        ("Provisioned recorded node", TaskResult::Maintained(Ok(())), "Running Settled"),
        ("Running recorded node", TaskResult::Maintained(Err(outage())), "Running Retry"),
        ("Running recorded node", TaskResult::Found(Err(outage())), "Running Retry"),
        ("Running recorded node", found("i-1", Stage::Ended), "Failed Blocked"),
        ("Running recorded node", found("i-2", Stage::Started), "Failed Blocked"),
    ]);
}

#[test]
fn a_deleted_machine() {
    let done = || TaskResult::Deleted(Ok(Progress::Done(())));
    check(vec![
        ("deleted", TaskResult::None, "Deleting Delete"),
        ("deleted unlabelled Failed", TaskResult::None, "Deleting Delete"),
        ("deleted new", TaskResult::None, "Deleting Settled"),
        ("deleted preDrain", TaskResult::None, "Deleting Delete"),
        ("deleted node preDrain", TaskResult::None, "Deleting Settled"),
        ("deleted node preDrain excluded", TaskResult::None, "Deleting Find"),
        ("deleted node preTerminate", TaskResult::None, "Deleting Drain"),
        ("deleted node", TaskResult::Maintained(Ok(())), "Deleting Drain"),
        ("deleted node", TaskResult::Drained(Err("budget".into())), "Deleting Retry"),
        ("deleted node located", TaskResult::Drained(Ok(Progress::Done(()))), "Deleting Delete"),
        ("deleted node drained", TaskResult::None, "Deleting Find"),
        ("deleted node drained", found("i-1", Stage::Started), "Deleting Delete"),
        ("deleted node located", shared(false), "Deleting Delete"),
        ("deleted node", shared(true), "Deleting Retry"),
        ("deleted node drained", shared(true), "Deleting Retry"),
        ("deleted node drained preTerminate", TaskResult::None, "Deleting Settled"),
        ("deleted node drained", done(), "Deleting DeleteNode"),
        ("deleted invisible", TaskResult::None, "Deleting Find"),
        ("deleted invisible", done(), "Deleting Waiting"),
    ]);
}

#[test]
fn the_finalizer_goes_only_when_nothing_is_left() {
    let done = || TaskResult::Deleted(Ok(Progress::Done(())));
    for (traits, result, goes) in [
        ("deleted", done(), true),
        ("deleted", TaskResult::Deleted(Ok(Progress::Waiting("a port".into()))), false),
        ("deleted", TaskResult::Deleted(Err(outage())), false),
        ("deleted invisible", done(), false),
        ("deleted long-invisible", done(), false),
        ("long-deleted long-invisible", done(), true),
        ("deleted invisible openstack", done(), true),
        ("deleted node drained", done(), false),
        ("deleted node drained", TaskResult::NodeDeleted(Err("403".into())), false),
        ("deleted node drained", TaskResult::NodeDeleted(Ok(())), true),
    ] {
        let after = object(step(&machine(traits), &result).machine);
        assert_eq!(after.metadata.finalizers.is_empty(), goes, "{traits}: {result:?}");
    }
}

#[test]
fn paused_machines_and_other_clouds_are_left_alone() {
    for traits in ["new paused", "new pausing", "deleted paused", "new gcp", "deleted gcp"] {
        let machine = machine(traits);
        let decision = step(&machine, &TaskResult::None);
        assert_eq!(decision.next, Next::Stop(Outcome::Settled), "{traits}");
        assert_eq!(decision.machine, machine.raw, "{traits}");
        assert!(!is_waiting(&machine, Platform::Aws), "{traits}");
    }
}

#[test]
fn only_a_machine_that_can_progress_is_waiting() {
    let waits = |traits| is_waiting(&machine(traits), Platform::Aws);
    for traits in ["new", "Provisioning", "Provisioned node", "deleted node preTerminate"] {
        assert!(waits(traits), "{traits}");
    }
    for traits in ["Provisioned", "Running", "Failed", "openstack", "deleted preTerminate"] {
        assert!(!waits(traits), "{traits}");
    }
}

#[test]
fn an_instance_is_recorded_as_its_stock_provider_does() {
    let spot = Instance { interruptible: true, ..instance("i-1", Stage::Started) };
    let aws = step(&machine(""), &TaskResult::Found(Ok(vec![spot]))).machine;
    let labels = json!({
        names::CLUSTER_LABEL: "c",
        "machine.openshift.io/region": "r",
        "machine.openshift.io/zone": "z",
        "machine.openshift.io/instance-type": "s",
        "machine.openshift.io/interruptible-instance": "",
    });
    assert_eq!(aws["metadata"]["labels"], labels);
    assert_eq!(
        aws["spec"]["metadata"]["labels"]["machine.openshift.io/interruptible-instance"],
        ""
    );
    assert_eq!(aws["spec"]["providerID"], "cloud:///i-1");
    let holds = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": NOW});
    let status = json!({
        "phase": "Provisioning",
        "lastUpdated": NOW,
        "addresses": [{"type": "InternalIP", "address": "10.0.0.1"}],
        "conditions": [holds("Drainable"), holds("InstanceExists"), holds("Terminable")],
        "providerStatus": {"instanceId": "i-1", "instanceState": "up", "conditions": [{
            "type": "MachineCreation", "status": "True", "reason": "MachineCreationSucceeded",
            "message": "Machine successfully created", "lastTransitionTime": NOW,
        }]},
    });
    assert_eq!(aws["status"], status);

    let openstack = step(&machine("openstack"), &found("uuid", Stage::Started)).machine;
    let annotations = json!({
        "machine.openshift.io/instance-state": "up",
        "openstack-resourceId": "uuid",
        LOCATION_ANNOTATION: "here",
    });
    assert_eq!(openstack["metadata"]["annotations"], annotations);
    assert_eq!(openstack["status"].get("providerStatus"), None);
}

#[test]
fn what_an_old_openstack_provider_compares_is_left_as_it_is() {
    for (release, tracked, untouched) in [
        ("4.7", "uuid", true),
        ("", "uuid", true),
        ("4.7", "theirs", false),
        ("4.10", "uuid", false),
    ] {
        let mut raw = machine("openstack").raw;
        raw["metadata"]["annotations"] =
            json!({"instance-status": "{}", names::SERVER_ID_ANNOTATION: tracked});
        let cluster = ClusterInfo { version: Version::parse(release), ..ClusterInfo::default() };
        let (before, result) = (object(raw), found("uuid", Stage::Started));
        let after = state_machine::decide(
            &before,
            &result,
            &cluster,
            Duration::ZERO,
            Timestamp::UNIX_EPOCH,
        )
        .machine;
        let has_copy = after["metadata"]["annotations"].get("instance-status").is_some();
        let outcome = (after["spec"] == before.raw["spec"], has_copy);
        assert_eq!(outcome, (untouched, untouched), "{release} {tracked}");
    }
}

#[test]
fn a_taken_token_is_given_up_only_after_its_own_grace() {
    let taken = TaskResult::Created(Err(CreateError::TokenTaken));
    let mut machine = machine("Provisioning");
    for (seconds, spent) in [(0, 0), (119, 0), (120, 1), (500, 1), (619, 1), (620, 2)] {
        let now = NOW.parse::<Timestamp>().unwrap() + Duration::from_secs(seconds);
        machine = object(decide(&machine, &taken, Duration::from_secs(120), now).machine);
        assert_eq!(machine.spent_launch_tokens(), spent, "after {seconds} s");
    }
}

#[test]
fn a_deletion_that_the_cloud_holds_up_is_reported() {
    let refused = TaskResult::Deleted(Ok(Progress::Waiting("volume v cannot go yet".into())));
    let drained = object(step(&machine("long-deleted openstack"), &TaskResult::None).machine);
    assert!(matches!(step(&drained, &refused).next, Next::Stop(Outcome::Waiting(_))));
    let later = NOW.parse::<Timestamp>().unwrap() + Duration::from_secs(120);
    assert!(matches!(
        decide(&drained, &refused, Duration::from_secs(120), later).next,
        Next::Stop(Outcome::Retry(problem))
            if problem.reason == "SlowDelete" && problem.message.ends_with("volume v cannot go yet")
    ));
}
