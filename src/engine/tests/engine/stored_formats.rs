//! What earlier releases left in clusters still means what it meant.

use machineguard_engine::policy::api::MachinePolicyStatus;
use machineguard_model::Platform::{Aws, OpenStack};
use serde_json::json;

use crate::bench::Bench;
use crate::manifest::{Manifest, yaml};
use crate::policy::governed;

const POLICY: &str = include_str!("stored/policy-v1alpha1.yaml");

#[tokio::test]
async fn every_key_of_a_v1alpha1_policy_takes_effect() {
    let (mut bench, set) = (governed(Bench::new(Aws), [yaml(POLICY)]), Manifest::machine_set(Aws));
    assert_eq!(bench.mutate(&set).spec()["tags"], json!([{"name": "cost-centre", "value": "42"}]));
    let cases = [
        ("keyName: gone", "warn aws-key-pair-not-found keyName"),
        ("ami: {id: ami-0de9eca7ed0000001}", "audit aws-ami-deprecated ami.id"),
        ("newer: true", ""),
        ("ami: {id: 'resolve:ssm:/rhcos'}", "deny fact-unknown ami.id"),
    ];
    bench.expect_of_new_specs(&set, &cases).await;

    let large = set.with("spec: {replicas: 5}");
    let outcome = bench.create(&large).await;
    assert_eq!(outcome.summary(), "deny cost/vcpu-cap instanceType");
    assert_eq!(outcome.verdict.findings[0].message, "20 vCPUs");
    for (patch, expected) in [
        ("metadata: {name: batch-1}", "audit cost/vcpu-cap instanceType"),
        ("metadata: {labels: {team: research}}", ""),
    ] {
        assert_eq!(bench.create(&large.with(patch)).await.summary(), expected);
    }
    bench.user = "system:serviceaccount:gitops:argo";
    assert_eq!(bench.create(&large).await.summary(), "warn cost/vcpu-cap instanceType");

    let bench = governed(Bench::new(OpenStack), [yaml(POLICY)]);
    let stored = bench.mutate(&Manifest::machine_set(OpenStack));
    assert_eq!(stored.spec()["tags"], json!(["cost-centre=42"]));
}

#[test]
fn its_status_is_read_whole() {
    let stored = &yaml(POLICY)["status"];
    let status: MachinePolicyStatus = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(status), *stored);
}

#[test]
fn our_annotations_keep_their_meaning() {
    let machine = Manifest::running(Aws).with(
        "metadata:
           annotations:
             machineguard.io/allow-live-edit: 'true'
             machineguard.io/guarded: 'true'
             machineguard.io/spent-launch-tokens: '2'",
    );
    let bench = Bench::new(Aws);
    assert!(bench.read(&machine).allows_live_edits());
    assert_eq!(bench.read(&machine).spent_launch_tokens(), 2);
    assert_eq!(bench.mutate(&machine).raw["metadata"], machine.raw["metadata"]);
}
