//! The statuses are in the words of upstream's controllers.

use machineguard_model::instance::{State, Status};
use machineguard_model::{ClusterInfo, Kind, Object};
use serde_json::{Value, json};

use super::{Diagnosis, Members, Observed, Related};
use crate::diagnosis::Cause;
use crate::instances::{Instance, Source};
use crate::replace::Kubectl;

fn object(kind: Kind, changes: &Value) -> Object {
    let link = json!({"kind": "AWSMachine", "name": "m"});
    let mut raw = json!({
        "metadata": {"name": "m"},
        "spec": {
            "infrastructureRef": link,
            "template": {"spec": {"infrastructureRef": link}},
            "platform": {"type": "AWS"},
            "bootstrap": {"dataSecretName": "data"},
        },
    });
    json_patch::merge(&mut raw, changes);
    Object::new(kind, raw, "team", &ClusterInfo::default())
}

fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!([{"type": kind, "status": status, "reason": reason, "message": message}])
}

fn with_condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"status": {"conditions": condition(kind, status, reason, message)}})
}

fn diagnose(machine: &Value, related: Related<'_>, observed: &Observed) -> Vec<Cause> {
    let machine = object(Kind::CapiMachine, machine);
    Diagnosis::new(&machine, related, observed, &Kubectl::default()).of_machine()
}

fn ids(causes: &[Cause]) -> Vec<&'static str> {
    causes.iter().map(|cause| cause.id).collect()
}

#[test]
fn a_providers_error_is_a_cause_in_every_shape_and_its_waiting_is_none() {
    let failed = condition("InstanceReady", "False", "InstanceProvisionFailed", "no capacity");
    for (status, expected) in [
        (json!({"conditions": failed}), "cloud-error"),
        (json!({"v1beta2": {"conditions": failed}}), "cloud-error"),
        (json!({"deprecated": {"v1beta1": {"conditions": failed}}}), "cloud-error"),
        (json!({"failureMessage": "no capacity"}), "cloud-error"),
        (
            json!({"conditions": condition("Ready", "False", "OpenStackError", "no capacity")}),
            "cloud-error",
        ),
        (
            json!({"conditions": condition("InstanceReady", "False", "InstanceProvisionStarted", "")}),
            "controller",
        ),
        (json!({"conditions": condition("Paused", "False", "NotPaused", "")}), "controller"),
        (json!({"conditions": "malformed"}), "controller"),
    ] {
        let provider = object(Kind::AwsMachine, &json!({"status": status}));
        let related = Related { infrastructure: Some(&provider), ..Related::default() };
        let causes = diagnose(&json!({}), related, &Observed::default());
        assert_eq!(ids(&causes), [expected], "{status}");
        assert_eq!(causes[0].message.contains("no capacity"), expected == "cloud-error");
    }
}

#[test]
fn a_cluster_that_is_not_provisioned_is_explained_by_its_provider() {
    let cluster = object(Kind::Cluster, &json!({}));
    let machine = json!({"spec": {"bootstrap": {"dataSecretName": null}}});
    for (reason, expected) in [
        ("VpcCreationStarted", "cluster-not-provisioned"),
        ("VpcReconciliationFailed", "cluster-error"),
    ] {
        let provider = object(Kind::AwsCluster, &with_condition("VpcReady", "False", reason, ""));
        let related = Related {
            cluster: Some(&cluster),
            provider_cluster: Some(&provider),
            ..Related::default()
        };
        assert_eq!(
            ids(&diagnose(&machine, related, &Observed::default())),
            [expected, "no-bootstrap-data"]
        );
    }
}

#[test]
fn what_the_controllers_say_of_a_stopped_instance_is_only_evidence() {
    let mut provider = with_condition("InstanceReady", "False", "InstanceStopped", "");
    json_patch::merge(&mut provider, &json!({"spec": {"instanceID": "i-1"}}));
    let provider = object(Kind::AwsMachine, &provider);
    let mut machine = with_condition("NodeReady", "Unknown", "NodeReadyUnknown", "Kubelet stopped");
    json_patch::merge(&mut machine, &json!({"status": {"nodeRef": {"name": "n"}}}));
    let (status, source) = (Status::new("stopped", ""), Source::Cloud("region r".into()));
    let instance = Some(Ok(Instance { state: State::Stopped, status, source }));
    let related = Related { infrastructure: Some(&provider), ..Related::default() };
    let causes = diagnose(&machine, related, &Observed { instance, ..Observed::default() });
    assert_eq!(ids(&causes), ["instance-stopped"]);
    let sources = Vec::from_iter(causes[0].evidence.iter().map(|it| it.source.as_str()));
    assert_eq!(sources, ["Machine m", "AWSMachine condition InstanceReady", "Node n"]);
}

#[test]
fn a_deletion_names_the_step_that_it_is_at() {
    let hook = |name: &str| json!({"metadata": {"annotations": {name: ""}}});
    let drain = with_condition("Deleting", "True", "DrainingNode", "Drain not completed yet");
    let mut drain_before_hook = hook("pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup");
    json_patch::merge(&mut drain_before_hook, &drain);
    for (mut machine, expected) in [
        (hook("pre-drain.delete.hook.machine.cluster.x-k8s.io/backup"), "hook"),
        (hook("pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup"), "hook"),
        (hook("pre-terminate.delete.hook.machine.cluster.x-k8s.io/kcp-cleanup"), "controller"),
        (drain, "draining"),
        (drain_before_hook, "draining"),
        (with_condition("DrainingSucceeded", "False", "Draining", ""), "draining"),
        (with_condition("Deleting", "True", "WaitingForVolumeDetach", ""), "volumes-attached"),
        (json!({"metadata": {"finalizers": ["example.com/keep"]}}), "finalizer"),
        (json!({"metadata": {"finalizers": ["machine.cluster.x-k8s.io"]}}), "controller"),
    ] {
        let deleted = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
        json_patch::merge(&mut machine, &deleted);
        let causes = diagnose(&machine, Related::default(), &Observed::default());
        assert_eq!(ids(&causes), [expected], "{machine}");
    }
}

#[test]
fn a_set_that_lacks_machines_quotes_what_blocks_its_controller() {
    let scaling = |message| with_condition("ScalingUp", "True", "ScalingUp", message);
    for (kind, status, expected) in [
        (Kind::MachineDeployment, scaling("Scaling up from 0 to 1 replicas"), "set-controller"),
        (
            Kind::CapiMachineSet,
            scaling("Scaling up from 0 to 1 replicas is blocked because:\n* x"),
            "set-error",
        ),
        (
            Kind::CapiMachineSet,
            with_condition("MachinesCreated", "False", "PreflightCheckFailed", ""),
            "set-error",
        ),
        (
            Kind::NodePool,
            with_condition("ValidReleaseImage", "False", "ValidationFailed", "x"),
            "set-error",
        ),
        (
            Kind::NodePool,
            with_condition("AutoscalingEnabled", "False", "AsExpected", ""),
            "set-controller",
        ),
    ] {
        let (set, members) =
            (object(kind, &status), Members { are_too_few: true, ..Members::default() });
        let (observed, kubectl) = (Observed::default(), Kubectl::default());
        let causes = Diagnosis::new(&set, Related::default(), &observed, &kubectl).of_set(&members);
        assert_eq!(ids(&causes), [expected], "{status}");
    }
}
