//! How links are followed, and what is never denied for Cluster API and HyperShift.

use machineguard_engine::policy::{Requester, TIME_FOR_EXPRESSIONS};
use machineguard_engine::{Change, Request, WaitLimit};
use machineguard_model::Kind;
use machineguard_model::Platform::Aws;
use machineguard_model::facts::Cause;
use serde_json::json;

use crate::bench::{Bench, Outcome, Table};
use crate::fake_cloud::Behaviour;
use crate::manifest::Manifest;
use crate::tenant::link;

const GONE: &str = "ami: {id: ami-0fffffffffffffff0}";
const PAUSE: &str = "metadata: {annotations: {cluster.x-k8s.io/paused: ''}}";
const AT_LINK: &str = "deny aws-ami-not-found spec.template.spec.infrastructureRef";

fn bad_template() -> Manifest {
    Manifest::template(Aws).with_spec(GONE)
}

/// With a stored template whose AMI is gone.
fn bench() -> Bench {
    let bench = Bench::of_tenant(Aws);
    bench.put_all(&[bad_template()]);
    bench
}

fn deployment() -> Manifest {
    Manifest::deployment(Aws)
}

fn machine_set() -> Manifest {
    Manifest { kind: Kind::CapiMachineSet, ..deployment().with("kind: MachineSet") }
}

fn control_plane() -> Manifest {
    let machine = json!({"spec": {"infrastructureRef": link(Kind::AwsMachineTemplate, "worker")}});
    let spec = json!({"spec": {"replicas": 3, "version": "v1.34.1", "machineTemplate": machine}});
    Manifest::of_tenant(Kind::KubeadmControlPlane, Aws, "masters", spec)
}

fn machine() -> Manifest {
    let spec = json!({"clusterName": "demo", "infrastructureRef": link(Kind::AwsMachine, "m-0")});
    Manifest::of_tenant(Kind::CapiMachine, Aws, "m", json!({"spec": spec}))
}

fn aws_machine() -> Manifest {
    Manifest::of_tenant(Kind::AwsMachine, Aws, "m-0", json!({"spec": bad_template().spec()}))
}

pub fn sources(outcome: &Outcome) -> Vec<String> {
    let sources = outcome.verdict.findings.iter().filter_map(|it| it.source.as_ref());
    sources.map(ToString::to_string).collect()
}

#[tokio::test]
async fn each_kind_is_denied_at_its_own_field() {
    let (bench, mut table) = (bench(), Table::default());
    bench.put_all(&[machine(), aws_machine()]);
    let of_v1beta1 =
        json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "apiGroup": null});
    let old_link = link(Kind::AwsMachineTemplate, "worker");
    let old_control_plane = control_plane()
        .merged(&["spec", "machineTemplate"], json!({"spec": null, "infrastructureRef": old_link}))
        .merged(&["spec", "machineTemplate", "infrastructureRef"], of_v1beta1);
    for (manifest, field) in [
        (deployment(), "spec.template.spec.infrastructureRef"),
        (machine_set(), "spec.template.spec.infrastructureRef"),
        (control_plane(), "spec.machineTemplate.spec.infrastructureRef"),
        (old_control_plane, "spec.machineTemplate.infrastructureRef"),
        (machine(), "spec.infrastructureRef"),
        (aws_machine(), "spec.ami.id"),
        (bad_template(), "spec.template.spec.ami.id"),
    ] {
        let outcome = bench.create(&manifest).await;
        table.record(manifest.kind.as_str(), &outcome);
        let found = outcome.verdict.findings.iter().map(|it| (&*it.rule, &*it.field));
        assert_eq!(Vec::from_iter(found), [("aws-ami-not-found", field)]);
        assert!(outcome.verdict.is_denied(), "{field}");
        assert_eq!(sources(&outcome).is_empty(), field.ends_with("ami.id"), "{field}");
        assert_eq!(bench.mutate(&manifest).raw, manifest.raw);
    }
    table.finish();
}

#[tokio::test]
async fn an_inherited_value_is_reported_at_the_link_with_its_source() {
    let bench = Bench::of_tenant(Aws);
    bench.put_all(&[Manifest::provider_cluster(Aws).with("spec: {sshKeyName: opz}")]);
    let outcome = bench.create(&deployment()).await;
    assert_eq!(outcome.summary(), "deny aws-key-pair-not-found spec.clusterName");
    assert_eq!(sources(&outcome), [r#"in AWSCluster "demo-infra", spec.sshKeyName"#]);
}

#[tokio::test]
async fn a_missing_referent_warns_and_asks_no_cloud() {
    let mut table = Table::default();
    for (missing, field) in [
        (bad_template(), "spec.template.spec.infrastructureRef"),
        (Manifest::cluster(Aws), "spec.clusterName"),
        (Manifest::provider_cluster(Aws), "spec.clusterName"),
        (Manifest::static_identity(), "spec.clusterName"),
    ] {
        let bench = bench();
        bench.remove(&missing);
        let outcome = bench.create(&deployment()).await;
        table.row(missing.kind.as_str(), &outcome, &format!("warn link-not-found {field}"));
        assert_eq!(bench.cloud.calls(), 0);
    }
    table.finish();
}

#[tokio::test]
async fn a_fault_that_needs_no_cloud_only_warns_while_a_link_is_broken() {
    let bench = Bench::of_tenant(Aws);
    bench.put_all(&[
        Manifest::template(Aws).with_spec("rootVolume: {size: 50, type: io1, iops: 9}")
    ]);
    let fault = "aws-ebs-iops-invalid spec.template.spec.infrastructureRef";
    assert_eq!(bench.create(&deployment()).await.summary(), format!("deny {fault}"));
    bench.remove(&Manifest::cluster(Aws));
    let expected = format!("warn {fault}; warn link-not-found spec.clusterName");
    assert_eq!(bench.create(&deployment()).await.summary(), expected);
}

#[tokio::test]
async fn a_pause_lifts_denials_only_where_it_stops_launches() {
    let cluster = Manifest::cluster(Aws);
    for (stored, new, is_denied) in [
        (cluster.clone(), deployment().with(PAUSE), false),
        (cluster.with("spec: {paused: true}"), deployment(), false),
        (cluster.with("spec: {paused: true}"), control_plane(), false),
        (cluster.with("spec: {paused: true}"), bad_template(), false),
        (deployment().with(PAUSE), bad_template(), false),
        (aws_machine().with(PAUSE), machine(), false),
        (machine().with(PAUSE), aws_machine(), false),
        (cluster.with("spec: {paused: false}"), deployment(), true),
        (cluster.named("other").with("spec: {paused: true}"), deployment(), true),
        (cluster.clone(), deployment().with("spec: {paused: true}"), true),
        (cluster.clone(), bad_template().with(PAUSE), true),
        (bad_template().with(PAUSE), deployment(), true),
    ] {
        let bench = bench();
        bench.put_all(std::slice::from_ref(&stored));
        let verdict = bench.create(&new).await.verdict;
        assert_eq!(verdict.is_denied(), is_denied, "{} beside {}", new.raw, stored.raw);
        assert_eq!(bench.cloud.calls() > 0, is_denied, "{} beside {}", new.raw, stored.raw);
    }
}

#[tokio::test]
async fn a_node_pool_is_paused_until_its_time_or_its_clusters() {
    let pool = Manifest::node_pool(Aws).with_spec("rootVolume: {size: 50, type: io1, iops: 9}");
    for (until, is_denied) in [
        ("'true'", false),
        ("'2999-01-01T00:00:00Z'", false),
        ("'false'", true),
        ("'2001-01-01T00:00:00Z'", true),
    ] {
        let (bench, pause) = (Bench::of_tenant(Aws), format!("spec: {{pausedUntil: {until}}}"));
        assert_eq!(
            bench.create(&pool.with(&pause)).await.verdict.is_denied(),
            is_denied,
            "{until}"
        );
        bench.put_all(&[Manifest::hosted_cluster(Aws).with(&pause)]);
        assert_eq!(bench.create(&pool).await.verdict.is_denied(), is_denied, "{until}");
    }
}

#[tokio::test]
async fn the_ways_out_never_wait_for_the_cloud() {
    let bench = bench();
    bench.cloud.behave(Behaviour::Failing(Cause::Unavailable));
    let held = deployment().with("metadata: {finalizers: [example.com/hold]}");
    for (old, new) in [
        (deployment(), deployment().with("spec: {replicas: 0}")),
        (deployment().with(PAUSE), deployment()),
        (held.deleting(), deployment().deleting()),
    ] {
        assert_eq!(bench.update(&old, &new).await.summary(), "");
    }
    assert_eq!(bench.delete(&deployment()).await.summary(), "");
    assert_eq!(bench.cloud.calls(), 0);
}

#[tokio::test]
async fn an_update_is_denied_only_for_a_fault_that_it_brings() {
    let bench = bench();
    bench.put_all(&[
        Manifest::template(Aws).named("sound"),
        bad_template().named("copy"),
        bad_template().named("worse").with_spec("instanceType: m6i.xlarg"),
    ]);
    let using = |name: &str| {
        deployment().merged(&["spec", "template", "spec", "infrastructureRef", "name"], json!(name))
    };
    let warned = AT_LINK.replace("deny", "warn");
    let mut table = Table::default();
    for (case, old, new, expected) in [
        ("to a bad template", using("sound"), deployment(), AT_LINK.to_owned()),
        ("to a sound one", deployment(), using("sound"), String::new()),
        ("to a copy", deployment(), using("copy"), warned.clone()),
        ("a scale-up", deployment(), deployment().with("spec: {replicas: 3}"), warned.clone()),
        (
            "to a second fault",
            deployment(),
            using("worse"),
            format!("{}; {warned}", AT_LINK.replace("ami", "instance-type")),
        ),
    ] {
        table.row(case, &bench.update(&old, &new).await, &expected);
    }
    table.finish();
}

#[tokio::test]
async fn what_launches_nothing_more_only_warns() {
    let bench = bench();
    let launched =
        aws_machine().with("spec: {providerID: 'aws:///us-east-1a/i-0aaaaaaaaaaaaaaaa'}");
    bench.put_all(&[machine(), launched.clone()]);
    let owner = json!([{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineDeployment", "name": "workers", "controller": true}]);
    let revision = machine_set().merged(&["metadata", "ownerReferences"], owner);
    for manifest in [launched, machine(), revision.with("spec: {replicas: 0}")] {
        let summary = bench.create(&manifest).await.summary();
        assert!(summary.starts_with("warn aws-ami-not-found"), "{summary}");
    }
    assert_eq!(bench.create(&revision).await.summary(), AT_LINK);
}

#[tokio::test]
async fn a_template_that_nothing_uses_is_never_denied() {
    let bench = Bench::of_tenant(Aws);
    let template = bad_template().named("spare").with_spec("instanceType: REPLACEME");
    assert_eq!(bench.create(&template).await.summary(), "");
    let template = template.with_spec("rootVolume: {size: 50, type: io1, iops: 9}");
    assert_eq!(
        bench.create(&template).await.summary(),
        "warn aws-ebs-iops-invalid rootVolume.iops"
    );
    assert_eq!(bench.create(&template.owned_by("ClusterClass")).await.summary(), "");
    assert_eq!(bench.cloud.calls(), 0);
}

#[tokio::test]
async fn a_topology_dry_run_needs_both_the_flag_and_the_annotation() {
    let bench = bench();
    let marked =
        deployment().with("metadata: {annotations: {topology.cluster.x-k8s.io/dry-run: ''}}");
    for (manifest, dry_run, is_denied) in
        [(&marked, true, false), (&marked, false, true), (&deployment(), true, true)]
    {
        let request = Request { object: &bench.read(manifest), change: Change::Create, user: "a" };
        let requester = Requester { uid: None, groups: None, extra: None, dry_run };
        let limit = WaitLimit::Admission { deadline: std::time::Instant::now() + bench.timeout };
        let review = bench.engine.review_briefly(request, &requester, limit, TIME_FOR_EXPRESSIONS);
        assert_eq!(review.await.0.is_denied(), is_denied);
    }
}

#[tokio::test]
async fn a_control_plane_is_denied_only_for_the_failure_domains_that_it_fills() {
    let bench = Bench::of_tenant(Aws);
    // The AWSCluster has no subnet in us-east-1c.
    let listed = "[{name: us-east-1a, controlPlane: true}, {name: us-east-1c, controlPlane: true}]";
    let mapped = "{us-east-1a: {controlPlane: true}, us-east-1c: {controlPlane: true}}";
    for (domains, replicas, expected) in [
        (listed, 3, "deny"),
        (mapped, 3, "deny"),
        (listed, 1, "warn"),
        ("[{name: us-east-1a, controlPlane: true}, {name: us-east-1c}]", 3, "off"),
    ] {
        let status = format!("status: {{failureDomains: {domains}}}");
        bench.put_all(&[Manifest::cluster(Aws).with(&status)]);
        let new = control_plane().merged(&["spec", "replicas"], json!(replicas));
        let outcome = bench.create(&new).await;
        assert_eq!(outcome.verdict.action().as_str(), expected, "{}", outcome.summary());
        let rules = outcome.verdict.findings.iter().map(|it| &it.rule);
        assert!(rules.into_iter().all(|rule| rule == "aws-subnet-not-found"));
    }
}

#[tokio::test]
async fn what_we_cannot_follow_is_not_judged_by_another_clusters_account() {
    for kind in ["HostedControlPlane", "AWSManagedControlPlane"] {
        let bench = bench();
        let control_plane = json!({"kind": kind, "apiGroup": null});
        bench
            .put_all(&[Manifest::cluster(Aws).merged(&["spec", "controlPlaneRef"], control_plane)]);
        let summary = bench.create(&deployment()).await.summary();
        assert!(summary.starts_with("warn fact-unknown") && !summary.contains(';'), "{summary}");
        assert_eq!(bench.cloud.calls(), 0);
    }
    let docker = "spec: {template: {spec: {infrastructureRef: {kind: DockerMachineTemplate}}}}";
    assert_eq!(bench().create(&deployment().with(docker)).await.summary(), "");
}
