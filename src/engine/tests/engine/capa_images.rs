//! CAPA's image look-up.

use machineguard_cloud::inventory::AwsSection;
use machineguard_model::Platform::Aws;
use machineguard_model::aws::{Image, InstanceType};
use machineguard_model::{Kind, facts::Cause};
use serde_json::json;

use crate::bench::Bench;
use crate::capa::{edits, expect_of_templates};
use crate::manifest::Manifest;

const PROJECT: &str = "819546954734";
const NO_AMI: &str = "ami: null";
const WRONG_VERSION: &str = "deny aws-ami-not-found MachineDeployment version";

fn publish(bench: &Bench) {
    let image = |number: u8, owner: &str, name: &str| Image {
        id: format!("ami-0ca9a0000000000{number:02}"),
        name: name.to_owned(),
        owner: owner.to_owned(),
        architecture: "x86_64".to_owned(),
        root_device_name: "/dev/sda1".to_owned(),
        root_size_gib: 8,
        root_volume_type: "gp3".to_owned(),
        created_at: format!("20{}-01-01T00:00:00Z", 30 - number).parse().ok(),
        ..Image::default()
    };
    let deprecated_at = "2020-01-01T00:00:00Z".parse().ok();
    bench.cloud.edit_region(|region| {
        region.own_images = Some(["ami-0ca9a000000000008".to_owned()].into());
        region.images.get_or_insert_default().extend([
            image(2, PROJECT, "capa-ami-ubuntu-24.04-v1.34.1-1700000000"),
            Image {
                root_size_gib: 20,
                ..image(1, PROJECT, "capa-ami-ubuntu-24.04-v1.34.1-1800000000")
            },
            image(3, PROJECT, "capa-ami-flatcar-stable-1.34.1-1700000000"),
            Image {
                architecture: "arm64".to_owned(),
                ..image(4, PROJECT, "capa-ami-ubuntu-24.04-v1.33.0-1")
            },
            Image {
                state: "pending".to_owned(),
                ..image(5, PROJECT, "capa-ami-ubuntu-24.04-v1.35.0-1")
            },
            Image { deprecated_at, ..image(6, PROJECT, "capa-ami-ubuntu-24.04-v1.30.0-1") },
            image(7, "111122223333", "golden-rhel-9-1.34.1"),
            Image { deprecated_at, ..image(8, "111122223333", "golden-rhel-9-1.30.0") },
        ]);
        let (name, architectures) = ("mac2.metal".to_owned(), vec!["arm64_mac".to_owned()]);
        region.instance_types.get_or_insert_default().push(InstanceType {
            name: name.clone(),
            architectures,
            ..InstanceType::default()
        });
        region.offerings.get_or_insert_default().insert(name, vec!["us-east-1a".to_owned()]);
    });
}

#[tokio::test]
async fn the_newest_match_is_the_ami() {
    expect_of_templates(
        publish,
        &[
            (NO_AMI, "", "", ""),
            (NO_AMI, "version: 1.34.1", "", ""),
            ("ami: {id: null, eksLookupType: AmazonLinux}", "version: v1.34.2", "", WRONG_VERSION),
            (
                "{ami: null, rootVolume: {size: 10}}",
                "",
                "",
                "deny aws-root-volume-too-small rootVolume.size",
            ),
            (NO_AMI, "version: v1.33.0", "", WRONG_VERSION),
            ("{ami: null, instanceType: m6g.large}", "version: v1.33.0", "", ""),
            (NO_AMI, "version: v1.35.0", "", WRONG_VERSION),
            (NO_AMI, "version: v1.30.0", "", WRONG_VERSION),
            (NO_AMI, "version: null", "", "deny aws-ami-missing MachineDeployment version"),
            ("imageLookupBaseOS: unread", "version: null", "", ""),
            (
                "{ami: null, instanceType: m6i.xlarg}",
                "",
                "",
                "deny aws-instance-type-not-found instanceType",
            ),
            (
                "{ami: null, instanceType: mac2.metal}",
                "",
                "",
                "deny aws-architecture-mismatch instanceType",
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn each_setting_is_inherited_by_itself() {
    const GOLDEN: &str = "spec: {imageLookupOrg: '111122223333', imageLookupBaseOS: rhel-8, \
        imageLookupFormat: 'golden-{{.BaseOS}}-{{.K8sVersion}}'}";
    const RHEL_9: &str = "{ami: null, imageLookupBaseOS: rhel-9}";
    expect_of_templates(
        publish,
        &[
            ("{ami: null, imageLookupBaseOS: flatcar-stable}", "", "", ""),
            (
                "{ami: null, imageLookupBaseOS: flatcar}",
                "",
                "",
                "deny aws-ami-not-found imageLookupBaseOS",
            ),
            (RHEL_9, "", GOLDEN, ""),
            (RHEL_9, "version: v1.34.2", GOLDEN, WRONG_VERSION),
            (
                RHEL_9,
                "version: v1.30.0",
                GOLDEN,
                "warn aws-ami-deprecated MachineDeployment version",
            ),
            (NO_AMI, "", GOLDEN, "deny aws-ami-not-found AWSCluster spec.imageLookupBaseOS"),
            (
                NO_AMI,
                "",
                "spec: {imageLookupOrg: '999999999999'}",
                "deny aws-ami-not-found AWSCluster spec.imageLookupOrg",
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn formats() {
    let missing = "deny aws-ami-missing imageLookupFormat";
    let long = "{{.BaseOS}}".repeat(100);
    let formats = [
        ("capa-ami- {{- .BaseOS -}} -v{{ .K8sVersion }}-*", ""),
        ("capa-ami-flatcar-*", ""),
        ("capa-ami-flatcar", "deny aws-ami-not-found imageLookupFormat"),
        ("capa-ami-{{.BaseOS", missing),
        ("capa-ami-{{.BaseOs}}-*", missing),
        ("capa-ami-{{BaseOS}}-*", missing),
        ("capa-ami-{{slice .K8sVersion 0 4}}", "warn fact-unknown imageLookupFormat"),
        ("{{if false}}{{.Other}}{{end}}", "warn fact-unknown imageLookupFormat"),
        (&long, "warn fact-unknown imageLookupFormat"),
    ];
    let specs = formats
        .map(|(format, found)| (format!("{{ami: null, imageLookupFormat: '{format}'}}"), found));
    expect_of_templates(publish, &specs.each_ref().map(|(spec, found)| (&**spec, "", "", *found)))
        .await;
}

#[tokio::test]
async fn a_partial_inventory_decides_only_for_the_owners_that_it_has_whole() {
    let partial = |owners: &'static [&str]| {
        move |bench: &Bench| {
            publish(bench);
            bench.cloud.edit_region(|region| {
                region.partial.insert(AwsSection::Images);
                region.whole_owners = owners.iter().map(ToString::to_string).collect();
            });
        }
    };
    let small = "{ami: null, rootVolume: {size: 10}}";
    let bench = Bench::of_tenant(Aws);
    partial(&[])(&bench);
    let found = edits(&bench.create(&Manifest::template(Aws).with_spec(small)).await);
    assert!(found.starts_with("warn fact-unknown") && !found.contains("deny"), "{found}");
    let cases = [
        (small, "", "", "deny aws-root-volume-too-small rootVolume.size"),
        (NO_AMI, "version: v1.34.2", "", WRONG_VERSION),
    ];
    expect_of_templates(partial(&[PROJECT]), &cases).await;
}

#[tokio::test]
async fn an_upgrade_is_denied_at_the_version_and_a_vanished_ami_blocks_no_other_edit() {
    let bench = Bench::of_tenant(Aws);
    publish(&bench);
    bench.put_all(&[Manifest::template(Aws).with_spec(NO_AMI)]);
    let old = Manifest::deployment(Aws);
    let new = old.with_spec("version: v1.34.2");
    assert_eq!(edits(&bench.update(&old, &new).await), "deny aws-ami-not-found version");
    let moved = new.with_spec("failureDomain: us-east-1b");
    assert_eq!(edits(&bench.update(&new, &moved).await), "warn aws-ami-not-found version");
}

#[tokio::test]
async fn a_machine_without_its_owner_has_no_version_to_miss() {
    let bench = Bench::of_tenant(Aws);
    let machine = json!({
        "metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "demo"}},
        "spec": Manifest::template(Aws).with_spec(NO_AMI).spec(),
    });
    let outcome = bench.create(&Manifest::of_tenant(Kind::AwsMachine, Aws, "one", machine)).await;
    assert!(!edits(&outcome).contains("aws-"), "{}", edits(&outcome));
    let mut unchecked = outcome.verdict.unchecked.iter();
    assert!(unchecked.any(|it| it.field == "spec.ami" && it.unknown.cause == Cause::Unlinked));
    assert_eq!(bench.cloud.calls_of("NewestImage"), 0);
}
