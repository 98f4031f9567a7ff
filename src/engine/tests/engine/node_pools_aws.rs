//! The AWS rules on what HyperShift makes of a NodePool.

use machineguard_model::Platform::Aws;
use machineguard_model::facts::Cause;

use crate::bench::{Bench, Table};
use crate::capa::{edits, expect};
use crate::manifest::Manifest;

async fn expect_of_pools(bench: &Bench, pool: &Manifest, cases: &[(&str, &str)]) {
    let mut table = Table::default();
    for (patch, expected) in cases {
        expect(&mut table, patch, &bench.create(&pool.with_spec(patch)).await, expected);
    }
    table.finish();
}

#[tokio::test]
async fn a_fault_is_reported_at_the_pools_own_field() {
    let cases = [
        ("{}", ""),
        ("ami: ami-0fffffffffffffff0", "deny aws-ami-not-found ami"),
        ("ami: rhcos", "deny aws-ami-id-malformed ami"),
        ("instanceType: m6i.xlarg", "deny aws-instance-type-not-found instanceType"),
        ("instanceType: m6g.large", "deny aws-architecture-mismatch instanceType"),
        ("subnet: {id: subnet-0404}", "deny aws-subnet-not-found subnet.id"),
        (
            "subnet: {id: null, filters: [{name: 'tag:kubernetes.io/role/x', values: [a]}]}",
            "deny aws-subnet-not-found subnet",
        ),
        (
            "securityGroups: [{id: sg-0404}]",
            "deny aws-security-group-not-found securityGroups[0].id",
        ),
        ("instanceProfile: nodes", "deny aws-instance-profile-not-found instanceProfile"),
        ("rootVolume: {size: 8, type: gp3}", "deny aws-root-volume-too-small rootVolume.size"),
        ("rootVolume: {size: 120, type: io1}", "deny aws-ebs-iops-invalid rootVolume.iops"),
        (
            "rootVolume: {size: 120, encryptionKey: alias/retired}",
            "deny aws-kms-key-unusable rootVolume.encryptionKey",
        ),
        (
            "resourceTags: [{key: a, value: b}, {key: 'aws:c', value: d}]",
            "deny aws-tag-invalid resourceTags[1]",
        ),
        (
            "placement: {marketType: Spot, spot: {maxPrice: '0.05'}}",
            "warn aws-spot-price-too-low placement.spot.maxPrice",
        ),
        (
            "{instanceType: m5.large, placement: {tenancy: host}}",
            "warn aws-dedicated-host-unusable placement.tenancy",
        ),
        (
            "placement: {marketType: CapacityBlocks, capacityReservation: {preference: Open}}",
            "deny aws-market-options-conflict placement.marketType",
        ),
    ];
    expect_of_pools(&Bench::of_tenant(Aws), &Manifest::node_pool(Aws), &cases).await;
}

#[tokio::test]
async fn a_reservation_without_a_market_type_is_taken_for_a_capacity_block() {
    let bench = Bench::of_tenant(Aws);
    bench.cloud.edit_region(|region| {
        region.capacity_reservations.as_mut().unwrap()[0].kind = Some("default".to_owned());
    });
    let pool = Manifest::node_pool(Aws)
        .with_spec("placement: {capacityReservation: {id: cr-0123456789abcdef0}}");
    let cases = [
        ("{}", "deny aws-capacity-reservation-unusable placement.capacityReservation.id"),
        ("placement: {marketType: OnDemand}", ""),
        ("placement: {capacityReservation: {marketType: OnDemand}}", ""),
    ];
    expect_of_pools(&bench, &pool, &cases).await;
}

#[tokio::test]
async fn the_releases_ami_has_the_pools_architecture() {
    let (bench, mut table) = (Bench::of_tenant(Aws), Table::default());
    let mismatch = "deny aws-architecture-mismatch instanceType";
    for (arch, spec, expected) in [
        ("null", "ami: null", ""),
        ("null", "{ami: null, instanceType: m6g.large}", mismatch),
        ("arm64", "ami: null", mismatch),
        ("arm64", "{ami: null, instanceType: m6g.large}", ""),
        ("amd64", "{ami: ami-0a64a64a64a64a640, instanceType: m6g.large}", ""),
    ] {
        let pool =
            Manifest::node_pool(Aws).with(&format!("spec: {{arch: {arch}}}")).with_spec(spec);
        expect(&mut table, &format!("{arch}: {spec}"), &bench.create(&pool).await, expected);
    }
    table.finish();
    let verdict = bench.create(&Manifest::node_pool(Aws).with_spec("ami: null")).await.verdict;
    let mut unchecked = verdict.unchecked.iter();
    assert!(unchecked.any(|it| it.field == "spec.platform.aws.ami" && it.unknown.cause == Cause::Unsupported));
}

#[tokio::test]
async fn what_the_hosted_cluster_passes_on() {
    const PUBLIC: &str =
        "metadata: {annotations: {hypershift.openshift.io/aws-machine-public-ips: 'true'}}";
    const PUBLIC_SUBNET: &str = "subnet: {id: subnet-0dd44ee55ff66aa77}";
    let mut table = Table::default();
    for (cluster, spec, expected) in [
        ("spec: {infraID: other}", "{}", "deny aws-instance-profile-not-found instanceProfile"),
        ("spec: {infraID: null}", "{}", ""),
        (
            "status: {platform: {aws: {defaultWorkerSecurityGroupID: sg-0404}}}",
            "securityGroups: [{id: sg-0aa11bb22cc33dd44}]",
            "deny aws-security-group-not-found HostedCluster status.platform.aws.defaultWorkerSecurityGroupID",
        ),
        (
            "spec: {platform: {aws: {resourceTags: [{key: 'aws:a', value: b}]}}}",
            "{}",
            "deny aws-tag-invalid HostedCluster resourceTags[0]",
        ),
        ("{}", PUBLIC_SUBNET, "warn aws-subnet-without-egress subnet"),
        (PUBLIC, PUBLIC_SUBNET, ""),
    ] {
        let bench = Bench::of_tenant(Aws);
        bench.put_all(&[Manifest::hosted_cluster(Aws).with(cluster)]);
        let outcome = bench.create(&Manifest::node_pool(Aws).with_spec(spec)).await;
        expect(&mut table, &format!("{cluster} | {spec}"), &outcome, expected);
    }
    table.finish();
}

#[tokio::test]
async fn an_annotation_makes_the_pool_require_tokens() {
    const ANNOTATION: &str = "hypershift.openshift.io/ec2-instance-metadata-http-tokens";
    let (bench, pool) = (Bench::of_tenant(Aws), Manifest::node_pool(Aws));
    bench.cloud.edit_region(|region| {
        region.metadata_defaults.get_or_insert_default().http_tokens_enforced =
            Some("enabled".to_owned());
    });
    let expected =
        format!("deny aws-metadata-defaults-conflict metadata.annotations[{ANNOTATION}]");
    assert_eq!(edits(&bench.create(&pool).await), expected);
    let annotated = pool.with(&format!("metadata: {{annotations: {{{ANNOTATION}: required}}}}"));
    assert_eq!(edits(&bench.create(&annotated).await), "");
}
