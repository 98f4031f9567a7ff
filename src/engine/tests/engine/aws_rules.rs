//! The AWS rules that need no cloud, on both sides of each boundary.

use machineguard_model::Platform::Aws;
use machineguard_model::aws::Tag;

use crate::bench::{Bench, Setup, Table};
use crate::manifest::Manifest;

pub async fn expect(cases: &[(impl AsRef<str>, &str)]) {
    Bench::offline(Aws).expect_of_new_specs(&Manifest::machine_set(Aws), cases).await;
}

fn tags(count: usize) -> String {
    let tags: Vec<String> =
        (0..count).map(|index| format!("{{name: t{index}, value: v}}")).collect();
    format!("tags: [{}]", tags.join(", "))
}

pub fn beside_root(device: &str) -> String {
    format!("blockDevices: [{{ebs: {{}}}}, {{{device}}}]")
}

pub fn volume(ebs: &str) -> String {
    format!("blockDevices: [{{ebs: {{{ebs}}}}}]")
}

/// Patches at and just beyond both ends of a range.
pub fn around(
    least: i64,
    most: i64,
    patch: impl Fn(i64) -> String,
    fault: &str,
) -> Vec<(String, &str)> {
    // Zero means unset.
    let below = if least == 1 { -1 } else { least - 1 };
    vec![(patch(below), fault), (patch(least), ""), (patch(most), ""), (patch(most + 1), fault)]
}

#[tokio::test]
async fn ids_have_their_exact_form() {
    const AMI: &str = "deny aws-ami-id-malformed ami.id";
    const RESERVATION: &str = "deny aws-capacity-reservation-id-malformed capacityReservationId";
    expect(&[
        ("ami: {id: ami-1234567}", AMI),
        ("ami: {id: ami-1234567a}", ""),
        ("ami: {id: ami-1234567ab}", AMI),
        ("ami: {id: ami-1234567890abcdef}", AMI),
        ("ami: {id: ami-1234567890abcdef0}", ""),
        ("ami: {id: ami-1234567890abcdef01}", AMI),
        ("ami: {id: ami-1234567A}", AMI),
        ("ami: {id: 'ami-1234567a '}", AMI),
        ("ami: {id: 'resolve:ssm:/rhcos'}", "warn fact-unknown ami.id"),
        ("{ami: {id: 'resolve:ssm:/rhcos'}, blockDevices: [{ebs: {}}]}", AMI),
        ("capacityReservationId: cr-1234567a", RESERVATION),
        ("capacityReservationId: cr-1234567890abcdef0", ""),
        ("capacityReservationId: cr-1234567890abcdef01", RESERVATION),
    ])
    .await;
}

#[tokio::test]
async fn references_must_name_something_that_the_provider_reads() {
    const NO_GROUPS: &str = "deny aws-security-groups-missing securityGroups";
    expect(&[
        ("ami: null", "deny aws-ami-missing ami"),
        ("ami: {id: ''}", "deny aws-ami-missing ami"),
        ("subnet: {id: ''}", "warn aws-reference-ignored subnet.id"),
        (
            "securityGroups: [{id: '', filters: [{name: group-name, values: [a]}]}]",
            "warn aws-reference-ignored securityGroups[0].id",
        ),
        (
            "ami: {filters: [{name: name, values: [rhcos]}]}",
            "warn aws-reference-ignored ami.filters",
        ),
        ("securityGroups: null", NO_GROUPS),
        ("securityGroups: [{}, {filters: []}]", NO_GROUPS),
        ("securityGroups: [{}, {id: sg-1}]", ""),
        (
            "securityGroups: [{id: sg-1}, {arn: x}]",
            "warn aws-reference-ignored securityGroups[1].arn",
        ),
        ("subnet: {filters: []}", "warn aws-subnet-missing subnet"),
        ("iamInstanceProfile: {id: ''}", "warn aws-instance-profile-missing iamInstanceProfile"),
        ("credentialsSecret: {name: ''}", "warn aws-credentials-secret-missing credentialsSecret"),
    ])
    .await;
}

#[tokio::test]
async fn what_is_defaulted_on_create_is_required_on_update() {
    let cases = [
        ("instanceType: ''", "deny aws-instance-type-missing instanceType"),
        ("placement: {region: ''}", "deny aws-region-missing placement.region"),
        ("userDataSecret: null", "deny aws-user-data-secret-missing userDataSecret"),
        ("credentialsSecret: null", "deny aws-credentials-secret-missing credentialsSecret"),
    ];
    Bench::offline(Aws).expect_of_spec_edits(&Manifest::machine_set(Aws), &cases).await;
    expect(&cases.map(|(patch, _)| (patch, ""))).await;
}

#[tokio::test]
async fn a_zone_lies_in_the_region() {
    expect(&[
        ("placement: {availabilityZone: us-east-1-bos-1a}", ""),
        ("placement: {availabilityZone: ''}", ""),
        (
            "placement: {availabilityZone: us-east-2a}",
            "deny aws-zone-outside-region placement.availabilityZone",
        ),
        (
            "placement: {availabilityZone: us-east-10a}",
            "deny aws-zone-outside-region placement.availabilityZone",
        ),
        (
            "{placement: {availabilityZone: us-east-2a}, subnet: {id: subnet-1}}",
            "warn aws-zone-outside-region placement.availabilityZone",
        ),
    ])
    .await;
}

#[tokio::test]
async fn tags_keep_to_the_limits_of_ec2() {
    let tag = |name: &str, value: &str| format!("tags: [{{name: '{name}', value: '{value}'}}]");
    expect(&[
        (tag(&"é".repeat(128), &"é".repeat(256)), ""),
        (tag(&"n".repeat(129), ""), "deny aws-tag-invalid tags[0].name"),
        (tag("n", &"v".repeat(257)), "deny aws-tag-invalid tags[0].value"),
        (tag("", "v"), "deny aws-tag-invalid tags[0].name"),
        (tag("aws-team", ""), ""),
        (tag("name", "v"), ""),
        (tag("kubernetes.io/cluster/demo-x7k2p", "shared"), "warn aws-tag-reserved tags[0].name"),
        (tag("kubernetes.io/cluster/other", "owned"), "warn aws-tag-reserved tags[0].name"),
        (tags(48), ""),
        (tags(49), "deny aws-tag-invalid tags"),
    ])
    .await;
}

#[tokio::test]
async fn the_tags_of_the_cluster_count_unless_the_spec_overrides_them() {
    let mut setup = Setup::new(Aws);
    setup.cluster.resource_tags =
        ["t0", "owner"].map(|name| Tag { name: name.to_owned(), value: "v".to_owned() }).into();
    let cases = [(tags(47), ""), (tags(48), "deny aws-tag-invalid tags")];
    setup.start().expect_of_new_specs(&Manifest::machine_set(Aws), &cases).await;
}

#[tokio::test]
async fn market_options_agree() {
    const CONFLICT: &str = "deny aws-market-options-conflict marketType";
    let reserved = |rest| format!("capacityReservationId: cr-1234567890abcdef0\n{rest}");
    expect(&[
        (reserved("marketType: CapacityBlock"), ""),
        (reserved("marketType: OnDemand"), ""),
        (reserved("marketType: Spot"), CONFLICT),
        (reserved("marketType: CapacityBlock\nspotMarketOptions: {}"), CONFLICT),
        (
            reserved("spotMarketOptions: {}"),
            "deny aws-market-options-conflict capacityReservationId",
        ),
    ])
    .await;
    expect(&[("marketType: CapacityBlock", CONFLICT), ("marketType: Spot", "")]).await;
}

#[tokio::test]
async fn enumerations_match_in_letter_case_and_may_be_empty() {
    expect(&[
        ("marketType: SPOT", "deny aws-enum-value-invalid marketType"),
        ("networkInterfaceType: efa", "deny aws-enum-value-invalid networkInterfaceType"),
        ("placement: {tenancy: Dedicated}", "deny aws-enum-value-invalid placement.tenancy"),
        ("cpuOptions: {confidentialCompute: disabled}", "deny aws-enum-value-invalid cpuOptions.confidentialCompute"),
        ("{networkInterfaceType: ENA, placement: {tenancy: dedicated}, metadataServiceOptions: {authentication: Optional}}", ""),
        ("{marketType: '', networkInterfaceType: '', placement: {tenancy: ''}, metadataServiceOptions: {}}", ""),
        ("cpuOptions: {coreCount: 2}", "warn provider-spec-unknown-key cpuOptions.coreCount"),
    ])
    .await;
}

#[tokio::test]
async fn a_partition_is_one_to_seven_in_a_group() {
    const FAULT: &str = "deny aws-placement-partition-invalid placementGroupPartition";
    let patch =
        |partition| format!("{{placementGroupName: racks, placementGroupPartition: {partition}}}");
    expect(&around(1, 7, patch, FAULT)).await;
    expect(&[(patch(0).as_str(), FAULT), ("placementGroupPartition: 1", FAULT)]).await;
}

#[tokio::test]
async fn a_dedicated_host_is_named_or_allocated() {
    const ID: &str = "deny aws-dedicated-host-invalid placement.host.dedicatedHost.id";
    const TAGS: &str =
        "deny aws-dedicated-host-invalid placement.host.dedicatedHost.dynamicHostAllocation.tags";
    let host = |affinity, host: &str| {
        format!(
            "placement: {{tenancy: host, host: {{affinity: {affinity}, dedicatedHost: {{{host}}}}}}}"
        )
    };
    let dedicated = |fields: &str| host("DedicatedHost", fields);
    let tagged = |count| {
        dedicated(&format!(
            "allocationStrategy: Dynamic, dynamicHostAllocation: {{{}}}",
            tags(count)
        ))
    };
    expect(&[
        (dedicated("id: h-1234567a"), ""),
        (dedicated("id: h-1234567890abcdef0"), ""),
        (dedicated("id: h-1234567ab"), ID),
        (dedicated(""), ID),
        (dedicated("allocationStrategy: Dynamic"), ""),
        (dedicated("allocationStrategy: Dynamic, id: h-1234567a"), ID),
        (
            dedicated("id: h-1234567a, dynamicHostAllocation: {}"),
            "deny aws-dedicated-host-invalid placement.host.dedicatedHost.dynamicHostAllocation",
        ),
        (
            host("AnyAvailable", "allocationStrategy: Dynamic"),
            "deny aws-dedicated-host-invalid placement.host.affinity",
        ),
        (host("''", "id: h-1234567a"), "deny aws-dedicated-host-invalid placement.host.affinity"),
        (tagged(0), TAGS),
        (tagged(1), ""),
        (tagged(50), ""),
        (tagged(51), TAGS),
    ])
    .await;
    expect(&[
        (
            "placement: {host: {affinity: AnyAvailable}}",
            "deny aws-dedicated-host-invalid placement.host",
        ),
        ("placement: {tenancy: host}", ""),
    ])
    .await;
    const ON_A_MASTER: &str = "deny aws-dedicated-host-invalid placement.tenancy";
    let master = Manifest::machine(Aws).with_role("master");
    for (version, expected) in [("4.21", ""), ("4.22", ON_A_MASTER), ("unknown", ON_A_MASTER)] {
        let cases = [("placement: {tenancy: host}", expected)];
        Bench::on_release(Aws, version).expect_of_new_specs(&master, &cases).await;
    }
}

#[tokio::test]
async fn a_malformed_region_is_denied_and_leaves_nothing_unchecked() {
    for region in ["us-east1", "us-east-1a", "US-EAST-1", "us-east-1 ", "east-1", "Virginia"] {
        let patch = format!("placement: {{region: '{region}', availabilityZone: null}}");
        let outcome = Bench::new(Aws).create(&Manifest::machine_set(Aws).with_spec(&patch)).await;
        assert_eq!(outcome.summary(), "deny aws-region-malformed placement.region", "{region}");
        assert!(outcome.verdict.unchecked.is_empty(), "{region}");
    }
}

#[tokio::test]
async fn a_region_is_the_clusters_own() {
    const FOREIGN: &str = "warn aws-region-foreign placement.region";
    let foreign = ["us-gov-west-1", "eusc-de-east-1"]
        .map(|region| format!("placement: {{region: {region}, availabilityZone: null}}"));
    expect(&foreign.clone().map(|patch| (patch, FOREIGN))).await;

    let mut unknown = Setup { offline: true, ..Setup::new(Aws) };
    unknown.cluster.region = None;
    let cases = foreign.map(|patch| (patch, ""));
    unknown.start().expect_of_new_specs(&Manifest::machine_set(Aws), &cases).await;
}

#[tokio::test]
async fn a_tag_that_the_provider_drops_is_not_judged() {
    let patch = format!("tags: [{{name: a, value: x}}, {{name: a, value: {}}}]", "x".repeat(300));
    expect(&[(patch, "warn aws-tag-duplicated tags")]).await;
}

#[tokio::test]
async fn a_set_without_a_region_scales_down_where_the_clusters_is_unknown() {
    let mut setup = Setup::new(Aws);
    (setup.cluster.region, setup.offline) = (None, true);
    let set = Manifest::machine_set(Aws).with_spec("placement: {region: null}");
    assert_eq!(setup.start().update(&set, &set.with("spec: {replicas: 0}")).await.summary(), "");
}

#[tokio::test]
async fn dropping_the_subnet_id_introduces_a_foreign_zone() {
    let old = Manifest::machine_set(Aws)
        .with_spec("{subnet: {id: subnet-1}, placement: {availabilityZone: eu-west-1a}}");
    let cases = [("subnet: {id: null}", "deny aws-zone-outside-region placement.availabilityZone")];
    Bench::offline(Aws).expect_of_spec_edits(&old, &cases).await;
}

#[tokio::test]
async fn thousands_of_references_leave_a_bounded_verdict() {
    let groups: Vec<String> = (0..3000).map(|index| format!("{{id: sg-{index}}}")).collect();
    let set =
        Manifest::machine_set(Aws).with_spec(&format!("securityGroups: [{}]", groups.join(", ")));
    let verdict = Bench::offline(Aws).create(&set).await.verdict;
    assert!((1..200).contains(&verdict.unchecked.len()), "{} unchecked", verdict.unchecked.len());
}

/// The same verdicts with the cloud as without it.
pub async fn expect_anywhere(cases: &[(impl AsRef<str>, &str)]) {
    expect(cases).await;
    let (bench, mut table) = (Bench::new(Aws), Table::default());
    for (patch, expected) in cases {
        let set = Manifest::machine_set(Aws).with_spec(patch.as_ref());
        table.compare(patch.as_ref(), &bench.create(&set).await, expected);
    }
    table.finish();
}

#[tokio::test]
async fn a_name_that_nothing_can_have_is_denied_and_not_looked_up() {
    const PROFILE: &str = "deny aws-name-invalid iamInstanceProfile.id";
    const BALANCER: &str = "deny aws-name-invalid loadBalancers[0].name";
    let profile = |name: &str| format!("iamInstanceProfile: {{id: '{name}'}}");
    let balancer = |name: &str| format!("loadBalancers: [{{name: '{name}', type: network}}]");
    expect_anywhere(&[
        (profile("arn:aws:iam::111122223333:instance-profile/edge-workers"), PROFILE),
        (profile("teams/edge-workers"), PROFILE),
        (profile("edge workers"), PROFILE),
        (profile("équipe"), PROFILE),
        (profile(&"p".repeat(129)), PROFILE),
        (balancer("arn:aws:elasticloadbalancing:us-east-1:1:loadbalancer/net/int/5d"), BALANCER),
        (balancer("int.elb.amazonaws.com"), BALANCER),
        (balancer("int-"), BALANCER),
        (balancer(""), BALANCER),
        (balancer(&"b".repeat(33)), BALANCER),
        (format!("keyName: {}", "k".repeat(256)), "deny aws-name-invalid keyName"),
        (
            format!("placementGroupName: {}", "g".repeat(256)),
            "deny aws-name-invalid placementGroupName",
        ),
        ("subnet: {id: subnet-private-a}".to_owned(), "deny aws-name-invalid subnet.id"),
        (
            "securityGroups: [{id: demo-x7k2p-node}]".to_owned(),
            "deny aws-name-invalid securityGroups[0].id",
        ),
    ])
    .await;
    expect(&[
        (profile("Edge_workers+=,.@-1"), ""),
        (profile(&"p".repeat(128)), ""),
        (balancer(&"b".repeat(32)), ""),
        (format!("keyName: ops / {}", "k".repeat(249)), ""),
    ])
    .await;
}

#[tokio::test]
async fn a_setting_that_the_provider_drops_warns() {
    let ignored = [
        (volume("iops: 3000"), "blockDevices[0].ebs.iops"),
        (volume("volumeType: gp3a, iops: 3000"), "blockDevices[0].ebs.iops"),
        (volume("volumeType: gp3, iops: -1"), "blockDevices[0].ebs.iops"),
        (volume("throughputMib: 500"), "blockDevices[0].ebs.throughputMib"),
        (volume("deleteOnTermination: false"), "blockDevices[0].ebs.deleteOnTermination"),
        (
            volume("encrypted: true, kmsKey: {id: alias/a, arn: 'arn:aws:kms:us-east-1:1:alias/b'}"),
            "blockDevices[0].ebs.kmsKey.arn",
        ),
        (volume("kmsKey: {filters: [{name: a}]}"), "blockDevices[0].ebs.kmsKey.filters"),
        (beside_root("deviceName: /dev/sdb, virtualName: ephemeral0"), "blockDevices[1].virtualName"),
        (beside_root("deviceName: /dev/sdb, noDevice: ''"), "blockDevices[1].noDevice"),
        (beside_root("deviceName: /dev/sdb"), "blockDevices[1].deviceName"),
        ("loadBalancers: [{name: a, type: application}]".to_owned(), "loadBalancers[0].type"),
        (
            "{placementGroupName: racks, placement: {tenancy: host, host: {affinity: AnyAvailable}}}"
                .to_owned(),
            "placementGroupName",
        ),
    ];
    let expected = ignored.each_ref().map(|(_, field)| format!("warn aws-setting-ignored {field}"));
    let cases = ignored.iter().zip(&expected).map(|((patch, _), it)| (patch, it.as_str()));
    expect(&Vec::from_iter(cases)).await;
    expect(&[
        (volume("volumeType: gp2, iops: 0, deleteOnTermination: true"), ""),
        (volume("volumeType: gp3a"), ""),
        ("blockDevices: [{noDevice: '', virtualName: '', ebs: {}}]".to_owned(), ""),
    ])
    .await;
}

#[tokio::test]
async fn an_interface_is_the_first_and_has_few_groups() {
    const DOUBTED: &str = "warn aws-security-groups-too-many securityGroups";
    const DENIED: &str = "deny aws-security-groups-too-many securityGroups";
    let groups = |count, entry: fn(usize) -> String| {
        format!("securityGroups: [{}]", Vec::from_iter((0..count).map(entry)).join(", "))
    };
    let ids = |count| groups(count, |index| format!("{{id: sg-{index}}}"));
    let filters = |count| {
        groups(count, |index| format!("{{filters: [{{name: group-name, values: [g{index}]}}]}}"))
    };
    expect(&[
        ("deviceIndex: 0".to_owned(), ""),
        ("deviceIndex: 1".to_owned(), "deny aws-device-index-invalid deviceIndex"),
        (ids(5), ""),
        (ids(6), DOUBTED),
        (ids(16), DOUBTED),
        (ids(17), DENIED),
        (groups(17, |_| "{id: sg-1}".to_owned()), ""),
        (filters(5), ""),
        (filters(17), DOUBTED),
    ])
    .await;
    for (old, new, expected) in [(6, 17, DENIED), (18, 17, DOUBTED)] {
        let old = Manifest::machine_set(Aws).with_spec(&ids(old));
        assert_eq!(
            Bench::offline(Aws).update(&old, &old.with_spec(&ids(new))).await.summary(),
            expected
        );
    }
}

#[tokio::test]
async fn a_spot_price_is_a_number_above_the_least() {
    const DENIED: &str = "deny aws-spot-price-invalid spotMarketOptions.maxPrice";
    const DOUBTED: &str = "warn aws-spot-price-invalid spotMarketOptions.maxPrice";
    let cases = [
        ("", ""),
        ("0.40", ""),
        ("2", ""),
        ("0.001", ""),
        ("0.0005", DENIED),
        ("0", DENIED),
        ("-1", DENIED),
        ("$0.40", DOUBTED),
        ("0,40", DOUBTED),
        ("NaN", DOUBTED),
    ];
    let priced =
        |(price, expected)| (format!("spotMarketOptions: {{maxPrice: '{price}'}}"), expected);
    expect(&cases.map(priced)).await;
}
