//! Objects that would harm another Machine: copies, and sets that adopt.

use std::sync::Arc;
use std::time::{Duration, Instant};

use machineguard_engine::{Change, Clouds, ClusterView, Engine, Settings, WaitLimit};
use machineguard_model::Platform::{self, Aws, OpenStack};
use machineguard_model::facts::{Cause, Fact, Unknown};
use machineguard_model::{ClusterInfo, MachineRecord, Object, Secret, SecretRef};
use serde_json::json;

use crate::bench::{Bench, CONTROLLER};
use crate::manifest::Manifest;
use crate::policy::governed;

const COPY_DENIED: &str = "deny provider-id-duplicated spec.providerID";
const COPY_WARNED: &str = "warn provider-id-duplicated spec.providerID";
const ADOPTION_DENIED: &str = "deny selector-adopts-control-plane spec.selector";
const ADOPTION_WARNED: &str = "warn selector-adopts-control-plane spec.selector";
const NO_ID: &str = "spec: {providerID: null}";

fn master(platform: Platform, index: u8) -> Manifest {
    Manifest::running(platform)
        .standalone(&format!("master-{index}"), "master")
        .with(&format!("metadata: {{creationTimestamp: '2025-01-0{}T00:00:00Z'}}", index + 1))
}

fn beside(bench: Bench, machines: &[&Manifest]) -> Bench {
    machines.iter().for_each(|machine| bench.put_machine(machine));
    bench
}

/// A set that selects on the cluster label alone.
fn greedy_set() -> Manifest {
    Manifest::machine_set(Aws).with(
        "spec: {selector: {matchLabels: {machine.openshift.io/cluster-api-machineset: null}}}",
    )
}

#[tokio::test]
async fn a_copy_that_keeps_the_provider_id_is_denied() {
    for platform in Platform::ALL {
        let (original, copy) = (master(platform, 0), master(platform, 3));
        let bench = beside(Bench::new(platform), &[&original]);
        let outcome = bench.create(&copy).await;
        assert_eq!(outcome.summary(), COPY_DENIED);
        assert!(outcome.verdict.findings[0].message.contains(r#"Machine "master-0""#));
        assert_eq!(bench.update(&copy.with(NO_ID), &copy).await.summary(), COPY_DENIED);
        assert_eq!(bench.create(&copy.with(NO_ID)).await.summary(), "");
        assert_eq!(bench.create(&original).await.summary(), "");
    }
}

#[tokio::test]
async fn the_instance_counts_however_it_is_spelt_and_wherever_its_machine_is() {
    let copy = master(Aws, 3).with("spec: {providerID: 'aws:////i-0aaaaaaaaaaaaaaaa'}");
    let original = master(Aws, 0);
    for original in [
        original.deleting(),
        original.with(NO_ID).with("status: {providerStatus: {instanceId: i-0aaaaaaaaaaaaaaaa}}"),
    ] {
        assert_eq!(
            beside(Bench::new(Aws), &[&original]).create(&copy).await.summary(),
            COPY_DENIED
        );
    }
    let bench = beside(Bench::new(Aws), &[&original.with("metadata: {namespace: tenant}")]);
    let outcome = bench.create(&copy).await;
    assert_eq!(outcome.summary(), COPY_DENIED);
    assert!(!outcome.verdict.findings[0].message.contains("master-0"));
}

#[tokio::test]
async fn a_stored_copy_is_found_and_has_every_way_out() {
    let (original, copy) = (master(OpenStack, 0), master(OpenStack, 3));
    let bench = beside(Bench::new(OpenStack), &[&original, &copy]);
    assert_eq!(bench.audit(&copy).await.summary(), COPY_DENIED);
    assert_eq!(bench.audit(&original).await.summary(), COPY_WARNED);
    assert_eq!(bench.delete(&copy).await.summary(), COPY_WARNED);
    for edit in ["metadata: {labels: {a: b}}", "metadata: {finalizers: []}"] {
        assert_eq!(bench.update(&copy, &copy.with(edit)).await.summary(), COPY_WARNED, "{edit}");
    }
    assert_eq!(bench.update(&copy, &copy.with(NO_ID)).await.summary(), "");
    for (old, edit) in [(&original, NO_ID), (&copy, "spec: {providerID: 'openstack:///other'}")] {
        let outcome = bench.update(old, &old.with(edit)).await;
        assert_eq!(outcome.summary(), "deny provider-id-changed spec.providerID");
    }
    let wait_limit = WaitLimit::Batch { since: Instant::now(), timeout: Duration::from_secs(30) };
    assert!(!bench.engine.forecast(&bench.read(&copy), Change::None, wait_limit).await.is_denied());
}

#[tokio::test]
async fn copied_annotations_claim_a_server_only_where_the_provider_goes_by_them() {
    let id = json!({"openstack-resourceId": "a"});
    let status = json!({"instance-status": json!({"metadata": {"annotations": id}}).to_string()});
    let annotated = |index, annotations| {
        master(OpenStack, index).with(NO_ID).merged(&["metadata", "annotations"], annotations)
    };
    let original = annotated(0, id.clone());
    for (key, annotations) in [("openstack-resourceId", id), ("instance-status", status)] {
        let copy = annotated(3, annotations);
        let denied = format!("deny provider-id-duplicated metadata.annotations[{key}]");
        for (version, expected) in [("4.7", denied.as_str()), ("4.10", "")] {
            let bench = beside(Bench::on_release(OpenStack, version), &[&original]);
            assert_eq!(bench.create(&copy).await.summary(), expected, "{version}");
        }
    }
    // From 4.10, a leftover annotation elsewhere does not stop a Machine's restoration.
    let restored = master(OpenStack, 1).with("spec: {providerID: 'openstack:///a'}");
    assert_eq!(beside(Bench::new(OpenStack), &[&original]).create(&restored).await.summary(), "");
}

#[tokio::test]
async fn a_new_set_is_judged_by_what_the_controller_would_adopt() {
    let master = master(Aws, 0);
    let node_label = "metadata: {labels: {node-role.kubernetes.io/master: ''}}";
    let mere_owner = "metadata: {ownerReferences: [{kind: Backup, name: a}]}";
    for (case, machine, expected) in [
        ("a master", master.clone(), ADOPTION_DENIED),
        ("an owner that is no controller", master.with(mere_owner), ADOPTION_DENIED),
        ("a worker", master.with_role("worker"), "warn selector-adopts-machines spec.selector"),
        ("the role control-plane", master.with_role("control-plane"), ADOPTION_DENIED),
        ("a master's Node label", master.without_role().with(node_label), ADOPTION_DENIED),
        ("a controller", master.owned_by("ControlPlaneMachineSet"), ""),
        ("being deleted", master.deleting(), ""),
        ("another namespace", master.with("metadata: {namespace: tenant}"), ""),
    ] {
        let bench = beside(Bench::new(Aws), &[&machine]);
        for replicas in [0, 5] {
            let set = greedy_set().merged(&["spec", "replicas"], json!(replicas));
            assert_eq!(bench.create(&set).await.summary(), expected, "{case}");
        }
        assert_eq!(bench.create(&Manifest::machine_set(Aws)).await.summary(), "", "{case}");
    }
}

#[tokio::test]
async fn a_stored_set_that_selects_masters_is_reported_and_can_be_scaled() {
    let (bench, set) = (beside(Bench::new(Aws), &[&master(Aws, 0)]), greedy_set());
    assert_eq!(bench.audit(&set).await.summary(), ADOPTION_DENIED);
    assert_eq!(
        bench.update(&set, &set.with("spec: {replicas: 0}")).await.summary(),
        ADOPTION_WARNED
    );
}

#[tokio::test]
async fn a_set_that_has_adopted_masters_is_still_reported() {
    let bench = beside(Bench::new(Aws), &[&master(Aws, 0).owned_by("MachineSet")]);
    let owner = greedy_set().with("metadata: {name: owner}");
    assert_eq!(bench.audit(&owner).await.summary(), ADOPTION_DENIED);
    assert_eq!(bench.audit(&owner.with_role("master")).await.summary(), "");
    assert_eq!(bench.audit(&greedy_set()).await.summary(), "");
}

#[tokio::test]
async fn a_master_does_not_step_under_a_sets_selector_unseen() {
    const RULE: &str = "selector-adopts-control-plane metadata.labels";
    let (mut bench, master) = (Bench::new(Aws), master(Aws, 0));
    bench.put_set(&Manifest::machine_set(Aws));
    let selected =
        master.with("metadata: {labels: {machine.openshift.io/cluster-api-machineset: worker-a}}");
    assert_eq!(bench.update(&master, &selected).await.summary(), format!("deny {RULE}"));
    assert_eq!(bench.create(&selected).await.summary(), format!("warn {RULE}"));
    assert_eq!(bench.update(&selected, &master).await.summary(), "");
    bench.user = CONTROLLER;
    let owned = selected.owned_by("ControlPlaneMachineSet");
    assert_eq!(bench.update(&owned, &selected).await.summary(), format!("warn {RULE}"));
}

#[tokio::test]
async fn the_machines_of_files_count_unless_they_are_stored() {
    let (original, copy) = (master(Aws, 0), master(Aws, 3));
    let with_files = |mut bench: Bench| {
        let files = vec![Arc::new(MachineRecord::of(&bench.read(&original)))];
        bench.engine = bench.engine.with_machines(files);
        bench
    };
    let bench = with_files(Bench::new(Aws));
    assert_eq!(bench.create(&copy).await.summary(), COPY_DENIED);
    assert_eq!(bench.create(&greedy_set()).await.summary(), ADOPTION_DENIED);
    let bench =
        with_files(beside(Bench::new(Aws), &[&original.owned_by("ControlPlaneMachineSet")]));
    assert_eq!(bench.create(&greedy_set()).await.summary(), "");
}

pub struct UnlistedMachines;

impl ClusterView for UnlistedMachines {
    fn info(&self) -> Arc<ClusterInfo> {
        Arc::default()
    }

    fn secret(&self, _: &SecretRef) -> Fact<Arc<Secret>> {
        Fact::Unknown(Unknown::new(Cause::Offline, "no Secrets"))
    }

    fn ca_bundle(&self, _: Platform) -> Option<Arc<str>> {
        None
    }

    fn sets(&self, _: &str) -> Vec<Arc<Object>> {
        Vec::new()
    }

    fn machines(&self) -> Result<Vec<Arc<MachineRecord>>, Unknown> {
        Err(Unknown::new(Cause::Forbidden, "Machines may not be listed"))
    }
}

#[tokio::test]
async fn machines_that_cannot_be_listed_draw_a_warning_under_any_policy() {
    let mut bench = Bench::new(Aws);
    bench.engine = Engine::new(Arc::new(UnlistedMachines), Clouds::Offline, Settings::default());
    let bench =
        governed(bench, [json!({"metadata": {"name": "a"}, "spec": {"onUnknown": "Deny"}})]);
    assert_eq!(bench.create(&master(Aws, 3)).await.summary(), "warn fact-unknown spec.providerID");
    assert_eq!(bench.create(&greedy_set()).await.summary(), "warn fact-unknown spec.selector");
}
