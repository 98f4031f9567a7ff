//! Every policy in examples/policies denies what it says, and admits the rest.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use machineguard_cloud::inventory::{DEMO, Inventory};
use machineguard_engine::{Clouds, Engine, FixedCluster, Settings};
use machineguard_model::Platform::{self, Aws, OpenStack};
use serde_json::{Value, json};

use crate::bench::{Bench, Setup};
use crate::manifest::{Manifest, yaml};
use crate::policy::governed;

const OTHER_AMI: &str = "ami: {id: ami-0e0e0e0e0e0e0e0e1}";
const OTHER_IMAGE: &str = "image: rhcos-4.19";
const SPEC: &str = "spec.template.spec.providerSpec.value";

fn example(name: &str) -> Value {
    let path = format!("{}/../../examples/policies/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    yaml(&std::fs::read_to_string(path).unwrap())
}

/// The demo cloud, with a first image that is new and approved, and others that are neither.
fn bench(platform: Platform, policy: Value) -> Bench {
    let mut cloud = Inventory::parse(DEMO.as_bytes()).unwrap();
    let origin = |index, approved: &str| {
        let (owner, days) = if index == 0 { (approved, 1) } else { ("stranger", 400) };
        (owner.to_owned(), Some(Timestamp::now() - SignedDuration::from_hours(24 * days + 1)))
    };
    for (index, image) in cloud.aws[0].images.iter_mut().flatten().enumerate() {
        (image.owner, image.created_at) = origin(index, "111122223333");
    }
    for (index, image) in cloud.openstack[0].images.iter_mut().flatten().enumerate() {
        (image.owner, image.created_at) = origin(index, "7c1d0e5a9b3f4c28a6e4d2f0b8c6a401");
    }
    let info = Arc::new(Setup::new(platform).cluster);
    let cluster = Arc::new(FixedCluster { info, ..FixedCluster::default() });
    let mut bench = Bench::new(platform);
    bench.engine = Engine::new(cluster, Clouds::Inventory(Arc::new(cloud)), Settings::default());
    governed(bench, [policy])
}

/// Expects `base` to be admitted with the patch `passing`, and denied with each of `failing`.
/// Gives the last message.
async fn expect(
    rule: &str,
    field: &str,
    base: Manifest,
    passing: &str,
    failing: &[&str],
) -> String {
    let bench = bench(base.platform, example(rule.split('/').next().unwrap()));
    assert_eq!(bench.create(&base.with_spec(passing)).await.summary(), "", "{rule}");
    let mut message = String::new();
    for patch in failing {
        let mut outcome = bench.create(&base.with_spec(patch)).await;
        outcome.verdict.findings.retain(|finding| finding.rule == rule);
        assert_eq!(outcome.summary(), format!("deny {rule} {field}"), "{patch}");
        message = outcome.verdict.findings.remove(0).message;
    }
    message
}

fn set(platform: Platform) -> Manifest {
    Manifest::machine_set(platform)
}

#[tokio::test]
async fn approved_image_owners() {
    let message = expect("approved-image-owners/aws", "ami.id", set(Aws), "{}", &[OTHER_AMI]).await;
    assert_eq!(message, "image rhcos-uefi is not from an approved account");
    expect("approved-image-owners/openstack", "image", set(OpenStack), "{}", &[OTHER_IMAGE]).await;
}

#[tokio::test]
async fn vcpu_cap() {
    let sized = |platform| set(platform).with("spec: {replicas: 9}");
    expect("vcpu-cap/per-set", SPEC, sized(Aws), "{}", &["instanceType: p4d.24xlarge"]).await;
    let message =
        expect("vcpu-cap/per-set", SPEC, sized(OpenStack), "{}", &["flavor: m1.xlarge"]).await;
    assert_eq!(message, "9 Machines of m1.xlarge have 72 vCPUs; the cap is 64");
}

#[tokio::test]
async fn encrypted_volumes() {
    let root = "{ebs: {volumeSize: 120, encrypted: true}}";
    let passing = format!("blockDevices: [{root}]");
    let second = format!("blockDevices: [{root}, {{deviceName: /dev/sdb, ebs: {{}}}}]");
    let failing = ["{}", "blockDevices: [{ebs: {encrypted: false}}]", &second];
    expect("encrypted-volumes/aws", "blockDevices", set(Aws), &passing, &failing).await;

    let root = "rootVolume: {diskSize: 100, volumeType: fast, sourceUUID: rhcos-4.5}";
    let with_second = |kind| {
        let storage = format!("{{type: Volume, volume: {{type: {kind}}}}}");
        format!("{root}\nadditionalBlockDevices: [{{name: data, sizeGiB: 10, storage: {storage}}}]")
    };
    let (passing, failing) = (with_second("fast"), ["{}", &with_second("standard")]);
    let rule = "encrypted-volumes/openstack";
    expect(rule, "rootVolume.volumeType", set(OpenStack), &passing, &failing).await;
}

#[tokio::test]
async fn no_public_addresses() {
    expect("no-public-addresses/aws", "publicIp", set(Aws), "{}", &["publicIp: true"]).await;
    let (rule, machine) = ("no-public-addresses/openstack", Manifest::machine(OpenStack));
    expect(rule, "floatingIP", machine, "{}", &["floatingIP: 203.0.113.7"]).await;
}

#[tokio::test]
async fn required_tags() {
    let passing = "tags: [{name: team, value: a}, {name: cost-center, value: b}]";
    let failing = ["{}", "tags: [{name: team, value: a}, {name: cost-center}]"];
    expect("required-tags/aws", "tags", set(Aws), passing, &failing).await;
    let (passing, failing) = ("tags: [team=a, cost-center=b]", ["{}", "tags: [team=a]"]);
    expect("required-tags/openstack", "tags", set(OpenStack), passing, &failing).await;
}

#[tokio::test]
async fn no_spot_for_the_control_plane() {
    let (rule, master) =
        ("no-spot-control-plane/on-demand", Manifest::machine(Aws).with_role("master"));
    let failing = ["spotMarketOptions: {}", "marketType: Spot"];
    expect(rule, "spec.providerSpec.value", master, "{}", &failing).await;
    expect(rule, SPEC, set(Aws), "spotMarketOptions: {}", &[]).await;
}

#[tokio::test]
async fn maximum_image_age() {
    let rule = "maximum-image-age/one-year";
    expect(rule, SPEC, set(Aws), "{}", &[OTHER_AMI]).await;
    let message = expect(rule, SPEC, set(OpenStack), "{}", &[OTHER_IMAGE]).await;
    assert_eq!(message, "image rhcos-4.19 is 400 days old");
}

#[tokio::test]
async fn team_rules() {
    let gpus = "instanceType: p4d.24xlarge";
    expect("team-rules/no-gpus", SPEC, set(Aws), "{}", &[gpus]).await;

    let mut policy = example("team-rules");
    // So that this test outlives the example's date.
    policy["spec"]["exceptions"][0]["expires"] = "2999-01-01".into();
    let (aws, openstack) = (bench(Aws, policy.clone()), bench(OpenStack, policy));
    let training = set(Aws).with("metadata: {name: training-a}").with_spec(gpus);
    assert_eq!(aws.create(&training).await.summary(), format!("audit team-rules/no-gpus {SPEC}"));
    let deprecated = set(Aws).with_spec("ami: {id: ami-0de9eca7ed0000001}");
    assert_eq!(aws.create(&deprecated).await.summary(), "deny aws-ami-deprecated ami.id");
    assert_eq!(
        aws.mutate(&set(Aws)).spec()["metadataServiceOptions"]["authentication"],
        "Required"
    );
    assert_eq!(openstack.mutate(&set(OpenStack)).spec()["tags"], json!(["cost-center=1000"]));
}
