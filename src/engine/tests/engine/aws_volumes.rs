//! The AWS rules about block devices, on both sides of each boundary.

use machineguard_model::Platform::Aws;

use crate::aws_rules::{around, beside_root, expect, expect_anywhere, volume};
use crate::bench::Bench;
use crate::manifest::Manifest;

#[tokio::test]
async fn volume_sizes_are_bounded_by_type() {
    let types = [
        ("gp2", 1, 16_384),
        ("gp3", 1, 65_536),
        ("io1, iops: 100", 4, 16_384),
        ("io2, iops: 100", 4, 65_536),
        ("st1", 125, 16_384),
        ("sc1", 125, 16_384),
        ("standard", 1, 1_024),
    ];
    for (kind, least, most) in types {
        let patch = |size| {
            format!(
                "blockDevices: [{{deviceName: /dev/xvdb, ebs: {{volumeType: {kind}, volumeSize: {size}}}}}, {{ebs: {{}}}}]"
            )
        };
        expect(&around(
            least,
            most,
            patch,
            "deny aws-ebs-size-invalid blockDevices[0].ebs.volumeSize",
        ))
        .await;
    }
}

#[tokio::test]
async fn iops_and_throughput_are_bounded_by_type() {
    const IOPS: &str = "deny aws-ebs-iops-invalid blockDevices[0].ebs.iops";
    const THROUGHPUT: &str = "deny aws-ebs-throughput-invalid blockDevices[0].ebs.throughputMib";
    for (kind, least, most) in
        [("io1", 100, 64_000), ("io2", 100, 256_000), ("io1, volumeSize: 120", 100, 6_000)]
    {
        expect(&around(
            least,
            most,
            |iops| volume(&format!("volumeType: {kind}, iops: {iops}")),
            IOPS,
        ))
        .await;
    }
    expect(&around(
        125,
        2_000,
        |rate| volume(&format!("volumeType: gp3, iops: 8000, throughputMib: {rate}")),
        THROUGHPUT,
    ))
    .await;
    expect(&[
        (volume("volumeType: gp3, iops: 0, throughputMib: 0"), ""),
        (volume("volumeSize: 0"), "deny aws-ebs-size-invalid blockDevices[0].ebs.volumeSize"),
        (volume("volumeType: io2, iops: 0"), IOPS),
        (volume("volumeType: gp3, iops: 99"), IOPS),
        (
            volume("volumeType: gp3, iops: 2999"),
            "warn aws-ebs-iops-invalid blockDevices[0].ebs.iops",
        ),
        (volume("volumeType: gp3, iops: 3000, volumeSize: 1"), ""),
        (volume("volumeType: gp3, iops: 80000"), ""),
        (volume("volumeType: gp3, iops: 80001"), IOPS),
        (
            volume("volumeType: st1, volumeSize: 125"),
            "deny aws-ebs-type-invalid blockDevices[0].ebs.volumeType",
        ),
        (volume("volumeType: gp3, iops: 3000, throughputMib: 750"), ""),
        (volume("volumeType: gp3, iops: 3000, throughputMib: 751"), THROUGHPUT),
        (
            volume("volumeType: gp3, throughputMib: 751"),
            "warn aws-ebs-throughput-invalid blockDevices[0].ebs.throughputMib",
        ),
        (volume("volumeType: gp2, iops: 50"), "warn aws-setting-ignored blockDevices[0].ebs.iops"),
        (volume("volumeType: gp2, throughputMib: 125"), THROUGHPUT),
        (volume("volumeType: GP3"), "deny aws-ebs-type-invalid blockDevices[0].ebs.volumeType"),
    ])
    .await;
}

#[tokio::test]
async fn a_device_is_mapped_once() {
    const SECOND: &str = "deny aws-root-device-duplicated blockDevices[1].deviceName";
    expect(&[
        ("blockDevices: [{ebs: {}}, {deviceName: '', ebs: {}}]", SECOND),
        (
            "blockDevices: [{deviceName: /dev/sdf, ebs: {volumeSize: 1}}, {deviceName: /dev/sdf, ebs: {volumeSize: 1}}, {ebs: {}}]",
            SECOND,
        ),
        (
            "blockDevices: [{deviceName: /dev/sdf, ebs: {volumeSize: 1}}, {deviceName: xvdf, ebs: {volumeSize: 1}}, {ebs: {}}]",
            "warn aws-root-device-duplicated blockDevices[1].deviceName",
        ),
        ("blockDevices: [{deviceName: /dev/sdf, ebs: {volumeSize: 1}}, {ebs: {}}]", ""),
        ("blockDevices: [{ebs: {}}, {}]", ""),
    ])
    .await;
}

#[tokio::test]
async fn a_device_named_as_the_amis_root_is_a_second_root() {
    let cases = [(
        "blockDevices: [{ebs: {volumeSize: 120}}, {deviceName: /dev/xvda, ebs: {volumeSize: 50}}]",
        "deny aws-root-device-duplicated blockDevices[1].deviceName",
    )];
    Bench::new(Aws).expect_of_new_specs(&Manifest::machine_set(Aws), &cases).await;
}

#[tokio::test]
async fn a_device_has_a_name_that_ec2_takes() {
    const DENIED: &str = "deny aws-device-name-invalid blockDevices[1].deviceName";
    const DOUBTED: &str = "warn aws-device-name-invalid blockDevices[1].deviceName";
    let named = |(name, expected)| {
        (beside_root(&format!("deviceName: '{name}', ebs: {{volumeSize: 50}}")), expected)
    };
    let cases = [
        ("/dev/sdf", ""),
        ("/dev/xvdb", ""),
        ("/dev/xvdba", ""),
        ("/dev/xvddx", ""),
        ("/dev/sda1", ""),
        ("xvdh", ""),
        ("/dev/nvme1n1", DENIED),
        ("/dev/vdb", DENIED),
        ("/dev/sdf1", DENIED),
        ("/dev/xvda1", DENIED),
        ("/dev/SDF", DENIED),
        ("/dev/sdf ", DENIED),
        ("/var/lib/etcd", DENIED),
        ("/dev/sdaa", DOUBTED),
        ("/dev/xvdzz", DOUBTED),
        ("/dev/hdb", DOUBTED),
    ];
    expect_anywhere(&cases.map(named)).await;
    expect(&[(
        "blockDevices: [{deviceName: '', ebs: {}}]",
        "warn aws-device-name-invalid blockDevices[0].deviceName",
    )])
    .await;
}

#[tokio::test]
async fn one_volume_is_the_root_device() {
    const UNMAPPED: &str = "warn aws-root-volume-unmapped blockDevices";
    let only = |name, kind| {
        format!(
            "blockDevices: [{{deviceName: {name}, ebs: {{volumeType: {kind}, volumeSize: 125}}}}]"
        )
    };
    expect_anywhere(&[(only("/dev/xvdb", "gp3"), UNMAPPED), (only("/dev/xvda", "gp3"), "")]).await;
    // Only the AMI tells which of the two reserved names is its root.
    expect(&[(only("/dev/sda1", "gp3"), "")]).await;
    let cases = [
        (only("/dev/sda1", "gp3"), UNMAPPED),
        (only("/dev/xvda", "st1"), "deny aws-ebs-type-invalid blockDevices[0].ebs.volumeType"),
    ];
    Bench::new(Aws).expect_of_new_specs(&Manifest::machine_set(Aws), &cases).await;
}

#[tokio::test]
async fn a_volume_has_what_ec2_requires() {
    const BY_ID: &str = "deny aws-kms-key-invalid blockDevices[0].ebs.kmsKey.id";
    let key = |region| {
        let arn =
            format!("arn:aws:kms:{region}:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab");
        volume(&format!("encrypted: true, kmsKey: {{arn: '{arn}'}}"))
    };
    expect_anywhere(&[
        (
            volume("volumeType: io2a, iops: 3000"),
            "deny aws-ebs-type-invalid blockDevices[0].ebs.volumeType",
        ),
        (
            beside_root("deviceName: /dev/sdf, ebs: {}"),
            "warn aws-ebs-size-invalid blockDevices[1].ebs.volumeSize",
        ),
        (volume("kmsKey: {id: alias/nodes}"), BY_ID),
        (volume("encrypted: false, kmsKey: {id: alias/nodes}"), BY_ID),
        (volume("encrypted: true, kmsKey: {id: alias/nodes}"), ""),
        (volume("encrypted: false, kmsKey: {arn: ''}"), ""),
        (key("us-east-1"), ""),
        (key("eu-west-1"), "warn aws-kms-key-invalid blockDevices[0].ebs.kmsKey.arn"),
        (
            volume("encrypted: true, kmsKey: {id: nodes}"),
            "warn aws-kms-key-invalid blockDevices[0].ebs.kmsKey.id",
        ),
        (volume("encrypted: true, kmsKey: {id: 1234abcd-12ab-34cd-56ef-1234567890ab}"), ""),
    ])
    .await;
}
