use machineguard_engine::UncheckedField;
use machineguard_model::{ClusterInfo, Kind, Platform, facts};
use serde_json::{Value, from_value, json};

use super::*;
use crate::credentials::Refusal;
use crate::diagnosis::events::Failures;
use crate::diagnosis::nodes::Nodes;
use crate::instances::{Source, Status};

const PROVIDER_ID: &str = "aws:///a/i-1";

fn machine(name: &str, changes: &Value) -> Object {
    let mut raw = json!({
        "metadata": {
            "name": name,
            "uid": name,
            "labels": {names::CLUSTER_LABEL: "demo"},
            "annotations": {names::GUARDED_KEY: "true"},
            "finalizers": [names::MACHINE_FINALIZER],
        },
        "spec": {"providerSpec": {"value": {
            "kind": "AWSMachineProviderConfig",
            "credentialsSecret": {"name": "keys"},
            "placement": {"region": "us-east-1"},
        }}},
    });
    json_patch::merge(&mut raw, changes);
    Object::new(Kind::Machine, raw, "demo", &ClusterInfo::default())
}

fn launched(status: &Value) -> Object {
    machine("a", &json!({"spec": {"providerID": PROVIDER_ID}, "status": status}))
}

fn with_instance(word: &str, reason: &str) -> Observed {
    let status = Status::new(word, reason);
    let state = status.state(Platform::Aws).unwrap();
    let instance = Instance { state, status, source: Source::Cloud("region us-east-1".into()) };
    Observed { instance: Some(Ok(instance)), ..Observed::default() }
}

/// The messages are from the oldest to the newest.
fn with_events(machine: &Object, messages: &[&str]) -> Observed {
    let mut all = Failures::default();
    for message in messages {
        let event = json!({
            "metadata": {},
            "involvedObject": {"uid": machine.metadata.uid},
            "reason": "FailedCreate",
            "message": message,
        });
        all.add(from_value(event).unwrap());
    }
    Observed {
        failures: Some(Partial { found: all.of(machine), gap: None }),
        ..Observed::default()
    }
}

fn fault(rule: &'static str, value: &str) -> Finding {
    let (field, message) = ("spec.providerSpec.value.x".to_owned(), format!("{value} is wrong"));
    let (rule, value) = (rule.into(), value.to_owned());
    Finding { rule, action: Action::Deny, field, value, message, remedy: "".into(), source: None }
}

fn causes(machine: &Object, observed: &Observed) -> Vec<Cause> {
    of(machine, observed, &Kubectl::default(), Timestamp::UNIX_EPOCH)
}

fn ids(machine: &Object, observed: &Observed) -> Vec<&'static str> {
    causes(machine, observed).iter().map(|cause| cause.id).collect()
}

#[test]
fn only_a_clear_absence_is_a_lost_instance() {
    let machine = launched(&json!({}));
    assert_eq!(ids(&machine, &with_instance("", "")), ["instance-gone"]);
    assert_eq!(ids(&machine, &with_instance("running", "")), ["no-node"]);
    let throttled = Some(Err(Unknown::new(facts::Cause::Throttled, "slow down")));
    let observed = Observed { instance: throttled, ..Observed::default() };
    assert_eq!(ids(&machine, &observed), ["no-node", "not-checked"]);
}

#[test]
fn a_pre_drain_hook_holds_only_a_machine_with_a_node() {
    let with = |status| {
        let changes = json!({
            "metadata": {"deletionTimestamp": "2024-01-01T00:00:00Z"},
            "spec": {"lifecycleHooks": {"preDrain": [{"name": "backup", "owner": "dba"}]}},
            "status": status,
        });
        ids(&machine("a", &changes), &Observed::default())
    };
    assert_eq!(with(json!({"nodeRef": {"name": "a"}})), ["hook"]);
    assert_eq!(with(json!({})), ["controller"]);
}

#[test]
fn a_failed_machine_is_told_whether_its_instance_exists() {
    let machine =
        launched(&json!({"phase": "Failed", "errorMessage": "can't find created instance"}));
    assert_eq!(ids(&machine, &with_instance("running", "")), ["cloud-error", "instance-exists"]);
    let [gone, error] = &causes(&machine, &with_instance("", ""))[..] else { panic!() };
    assert_eq!((gone.id, error.id, &gone.root), ("instance-gone", "cloud-error", &error.root));
}

#[test]
fn a_termination_for_an_unusable_key_has_the_root_of_that_key() {
    let reason = "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state";
    let mut observed = with_instance("terminated", reason);
    observed.forecast.findings.push(fault("aws-kms-key-unusable", "alias/disk"));
    let [key, gone] = &causes(&launched(&json!({})), &observed)[..] else { panic!() };
    assert!(gone.message.contains(reason), "{gone}");
    assert_eq!((gone.id, key.id, &gone.root), ("instance-gone", "cannot-be-rebuilt", &key.root));
}

#[test]
fn nothing_else_is_in_the_way_only_if_all_was_examined() {
    let says_so = |observed: Observed| {
        let causes = causes(&machine("a", &json!({})), &observed);
        assert_eq!(causes[0].id, "controller");
        causes[0].message.contains("Nothing else")
    };
    let with = |findings, unchecked| Observed {
        forecast: Verdict { findings, unchecked },
        ..Observed::default()
    };
    assert!(says_so(Observed::default()));
    assert!(!says_so(Observed { failures: Some(Partial::unread("no")), ..Observed::default() }));
    let unknown = Unknown::new(facts::Cause::NotPermitted, "no");
    let key_pair = UncheckedField { rule: "".into(), field: "keyName".into(), unknown };
    assert!(!says_so(with(Vec::new(), vec![key_pair.clone()])));
    let doubt = Finding { action: Action::Warn, ..fault("aws-ami-not-found", "ami-1") };
    assert!(!says_so(with(vec![doubt], Vec::new())));
    // The stock credentials never allow that check, and a healthy Machine does not need it.
    assert!(
        ids(&launched(&json!({"phase": "Running"})), &with(Vec::new(), vec![key_pair])).is_empty()
    );
}

#[test]
fn the_newest_error_is_the_cause_and_machines_share_it() {
    let diagnosed = |name: &str, id| {
        let (machine, error) =
            (machine(name, &json!({})), format!("{name}: no capacity (req-{id})"));
        let [cause] = &causes(&machine, &with_events(&machine, &["older", &error]))[..] else {
            panic!()
        };
        assert_eq!(Vec::from_iter(cause.evidence.iter().map(|it| &*it.text)), [&*error, "older"]);
        (cause.root.clone(), cause.stable_text(&machine))
    };
    assert_eq!(diagnosed("w-1", 1).0, diagnosed("w-2", 2).0);
    assert_eq!(diagnosed("w-1", 1).1, diagnosed("w-1", 2).1);
}

#[test]
fn an_error_about_a_known_fault_is_its_evidence() {
    let machine = machine("a", &json!({}));
    let mut observed = with_events(&machine, &["The image id '[ami-1]' does not exist"]);
    observed.forecast.findings.push(fault("aws-ami-not-found", "ami-1"));
    let [cause] = &causes(&machine, &observed)[..] else { panic!() };
    assert_eq!((cause.id, &*cause.evidence[1].source), ("spec-fault", "Event FailedCreate"));
}

#[test]
fn a_reported_refusal_counts_unless_the_login_works_now() {
    let machine = machine("a", &json!({}));
    let with = |login| {
        let observed =
            Observed { login: Some(login), ..with_events(&machine, &["AuthFailure: no"]) };
        let [cause] = &causes(&machine, &observed)[..] else { panic!() };
        (cause.id, cause.root.clone())
    };
    let reason = Unknown::new(facts::Cause::Unauthenticated, "401");
    let secret = machine.launches[0].account.secret.clone();
    let refused = with(Login::Refused(Refusal { secret, reason }));
    assert_eq!(refused.0, "credentials-refused");
    assert_eq!(with(Login::Unknown(Unknown::new(facts::Cause::Offline, ""))), refused);
    assert_eq!(with(Login::Accepted).0, "cloud-error");
}

#[test]
fn without_the_cloud_a_running_machines_condition_tells_of_a_refusal() {
    let error = "Failed to check if machine exists: AuthFailure: no";
    let condition = json!({"type": "InstanceExists", "status": "Unknown", "message": error});
    let machine = launched(&json!({"phase": "Running", "conditions": [condition]}));
    let login = Some(Login::Unknown(Unknown::new(facts::Cause::Offline, "")));
    let observed = Observed { login, ..Observed::default() };
    assert_eq!(ids(&machine, &observed), ["credentials-refused", "cloud-error"]);
}

#[test]
fn a_password_in_an_error_is_not_repeated() {
    let error = "proxy http://me:hunter2@proxy:3128 refused";
    let machine = machine("a", &json!({"status": {"phase": "Failed", "errorMessage": error}}));
    let said = format!("{:?}", causes(&machine, &with_events(&machine, &[error])));
    assert!(said.contains("proxy:3128 refused") && !said.contains("hunter2"), "{said}");
}

#[test]
fn on_aws_only_the_error_tells_of_a_full_quota() {
    let error = "You have requested more vCPU capacity than your current vCPU limit of 32 allows";
    let machine = machine("a", &json!({"status": {"phase": "Failed", "errorMessage": error}}));
    let [quota, reported] = &causes(&machine, &with_events(&machine, &[error]))[..] else {
        panic!()
    };
    assert_eq!((quota.id, reported.id, &quota.root), ("quota", "cloud-error", &reported.root));
}

#[test]
fn a_node_is_matched_as_the_nodelink_controller_does() {
    let machine = launched(&json!({"addresses": [{"type": "InternalIP", "address": "10.0.0.1"}]}));
    let said = |stored: &[(&str, &str, &str)]| {
        let mut nodes = Nodes::default();
        for (name, id, ip) in stored {
            let status = json!({"addresses": [{"type": "InternalIP", "address": ip}]});
            let node =
                json!({"metadata": {"name": name}, "spec": {"providerID": id}, "status": status});
            nodes.add(from_value(node).unwrap());
        }
        let observed =
            Observed { link: nodes.link(&machine).map(Ok), ..with_instance("running", "") };
        causes(&machine, &observed)[0].to_string()
    };
    let (by_id, by_ip) = (("n1", PROVIDER_ID, ""), ("n2", "", "10.0.0.1"));
    assert!(said(&[by_id, by_ip]).starts_with("[node-not-linked] Node n1 has joined"));
    assert!(said(&[by_ip]).starts_with("[node-not-linked] Node n2 has joined"));
    assert!(said(&[by_ip, ("n3", "", "10.0.0.1")]).contains("Nodes n2, n3 all match"));
    assert!(said(&[("a", "aws:///a/i-0", "")]).contains("left from an earlier instance"));
    assert!(said(&[("b", "aws:///a/i-0", "")]).starts_with("[no-node]"));
}

#[test]
fn a_full_quota_is_not_why_a_machine_failed_for_another_reason() {
    let quota = Finding { action: Action::Warn, ..fault("openstack-quota-exceeded", "") };
    let findings = vec![quota, fault("aws-ami-not-found", "ami-1")];
    let forecast = Verdict { findings, ..Verdict::default() };
    let observed = Observed { forecast, ..Observed::default() };
    let with = |phase, error| {
        ids(&machine("a", &json!({"status": {"phase": phase, "errorMessage": error}})), &observed)
    };
    assert_eq!(with("Provisioning", ""), ["spec-fault", "quota"]);
    assert_eq!(with("Failed", "no image ami-1"), ["spec-fault", "cloud-error"]);
    assert_eq!(with("Failed", "Quota exceeded for ram"), ["spec-fault", "quota", "cloud-error"]);
}

#[test]
fn an_event_with_only_an_error_code_is_no_second_cause() {
    let machine = machine("a", &json!({}));
    let mut observed = with_events(&machine, &["CreateError"]);
    assert_eq!(ids(&machine, &observed), ["cloud-error"]);
    observed.forecast.findings.push(fault("aws-ami-not-found", "ami-1"));
    assert_eq!(ids(&machine, &observed), ["spec-fault"]);
}

#[test]
fn a_command_that_deletes_or_replaces_is_for_the_cluster_that_was_examined() {
    let next = |machine: &Object, word| {
        let (kubectl, observed) = (Kubectl::new(&[], Some("lab")), with_instance(word, ""));
        of(machine, &observed, &kubectl, Timestamp::UNIX_EPOCH).remove(0).next.unwrap()
    };
    let owner = json!({
        "apiVersion": "machine.openshift.io/v1beta1",
        "kind": "MachineSet",
        "name": "workers",
        "controller": true,
    });
    let owned =
        json!({"metadata": {"ownerReferences": [owner]}, "spec": {"providerID": PROVIDER_ID}});
    let (worker, alone) = (machine("a", &owned), launched(&json!({})));
    assert_eq!(
        next(&worker, "terminated"),
        "kubectl delete machines.machine.openshift.io a -n demo --context lab"
    );
    assert_eq!(next(&alone, "terminated"), "machineguard replace a --namespace demo --context lab");
    assert!(next(&alone, "stopped").ends_with("--instance-ids i-1"));
}
