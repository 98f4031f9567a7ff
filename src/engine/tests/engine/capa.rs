//! The AWS rules on what CAPA would launch: the machine's own settings.

use machineguard_model::Platform::Aws;
use machineguard_model::{Kind, machine_api};
use machineguard_rules::{self as rules, Check};
use serde_json::{Value, json};

use crate::bench::{Bench, Outcome, Table};
use crate::manifest::Manifest;
use crate::tenant::link;

/// `action rule field`, with the kind and field to edit in place of the link to another object.
pub fn edits(outcome: &Outcome) -> String {
    let line = |finding: &machineguard_model::Finding| {
        let place = finding.source.as_ref().map_or_else(
            || finding.field.clone(),
            |source| format!("{} {}", source.object.kind.as_str(), source.field),
        );
        let place = place.replace("spec.template.spec.", "").replace("spec.platform.aws.", "");
        format!("{} {} {place}", finding.action.as_str(), finding.rule)
    };
    let mut lines = Vec::from_iter(outcome.verdict.findings.iter().map(line));
    lines.sort();
    lines.join("; ")
}

pub fn expect(table: &mut Table, case: &str, outcome: &Outcome, expected: &str) {
    table.record(case, outcome);
    let actual = edits(outcome);
    table.require(
        actual == expected,
        format!("{case}\n  expected: {expected}\n    actual: {actual}"),
    );
}

/// Patches of the template's spec, of its deployment's Machines and of the AWSCluster, and the
/// findings on that template.
pub type Case<'a> = (&'a str, &'a str, &'a str, &'a str);

pub async fn expect_of_templates(prepare: impl Fn(&Bench), cases: &[Case<'_>]) {
    let mut table = Table::default();
    for (spec, machine, cluster, expected) in cases {
        let bench = Bench::of_tenant(Aws);
        prepare(&bench);
        let or_empty =
            |patch: &&'_ str| if patch.is_empty() { "{}".to_owned() } else { (*patch).to_owned() };
        bench.put_all(&[
            Manifest::deployment(Aws).with_spec(&or_empty(machine)),
            Manifest::provider_cluster(Aws).with(&or_empty(cluster)),
        ]);
        let outcome = bench.create(&Manifest::template(Aws).with_spec(&or_empty(spec))).await;
        expect(&mut table, &format!("{spec} | {machine} | {cluster}"), &outcome, expected);
    }
    table.finish();
}

async fn expect_of_specs(cases: &[(&str, &str)]) {
    let cases = Vec::from_iter(cases.iter().map(|(spec, expected)| (*spec, "", "", *expected)));
    expect_of_templates(|_| {}, &cases).await;
}

pub const EXTERNAL: &str = "metadata: {annotations: {cluster.x-k8s.io/managed-by: ''}}";

#[tokio::test]
async fn a_sound_deployment_is_checked_in_full() {
    let outcome = Bench::of_tenant(Aws).create(&Manifest::deployment(Aws)).await;
    assert_eq!(edits(&outcome), "");
    assert!(outcome.verdict.unchecked.is_empty(), "{:?}", outcome.verdict.unchecked);
}

#[tokio::test]
async fn instances() {
    expect_of_specs(&[
        ("ami: {id: ami-0fffffffffffffff0}", "deny aws-ami-not-found ami.id"),
        ("ami: {id: ubuntu-24.04}", "deny aws-ami-id-malformed ami.id"),
        ("ami: {id: ''}", "deny aws-ami-missing ami.id"),
        ("ami: {id: 'resolve:ssm:/golden'}", "warn fact-unknown ami.id"),
        (
            "{ami: {id: 'resolve:ssm:/golden'}, rootVolume: {size: 20}}",
            "deny aws-ami-id-malformed ami.id",
        ),
        ("instanceType: m6i.xlarg", "deny aws-instance-type-not-found instanceType"),
        ("instanceType: null", "deny aws-instance-type-missing instanceType"),
        ("instanceType: m6g.large", "deny aws-architecture-mismatch instanceType"),
        ("instanceType: x2iedn.xlarge", "deny aws-instance-type-not-offered instanceType"),
        ("iamInstanceProfile: nodes", "deny aws-instance-profile-not-found iamInstanceProfile"),
        ("iamInstanceProfile: null", "warn aws-instance-profile-missing iamInstanceProfile"),
        ("networkInterfaceType: efa", "deny aws-efa-unsupported networkInterfaceType"),
        (
            "cpuOptions: {confidentialCompute: AMDEncryptedVirtualizationNestedPaging}",
            "deny aws-instance-feature-unsupported cpuOptions.confidentialCompute",
        ),
        (
            "instanceMetadataOptions: {instanceMetadataTags: enabled}",
            "deny aws-tag-invalid instanceMetadataOptions.instanceMetadataTags",
        ),
    ])
    .await;
}

#[tokio::test]
async fn volumes() {
    expect_of_specs(&[
        ("rootVolume: {size: 15}", "deny aws-root-volume-too-small rootVolume.size"),
        ("rootVolume: {size: 16, deviceName: /dev/nvme0n1, encryptionKey: alias/nodes}", ""),
        (
            "rootVolume: {size: 16, encryptionKey: alias/retired}",
            "deny aws-kms-key-unusable rootVolume.encryptionKey",
        ),
        ("rootVolume: {size: 16, type: io1}", "deny aws-ebs-iops-invalid rootVolume.iops"),
        (
            "rootVolume: {size: 16, type: gp2, iops: 3000}",
            "warn aws-ebs-iops-invalid rootVolume.iops",
        ),
        (
            "rootVolume: {size: 16, type: gp3, throughput: 100}",
            "deny aws-ebs-throughput-invalid rootVolume.throughput",
        ),
        ("rootVolume: {size: 125, type: st1}", "deny aws-ebs-type-invalid rootVolume.type"),
        ("nonRootVolumes: [{deviceName: /dev/sdf, size: 8}]", ""),
        (
            "{rootVolume: {size: 16}, nonRootVolumes: [{size: 8}]}",
            "deny aws-device-name-invalid nonRootVolumes[0].deviceName",
        ),
        (
            "{rootVolume: {size: 16}, nonRootVolumes: [{deviceName: /dev/xvda, size: 16}]}",
            "deny aws-root-device-duplicated nonRootVolumes[0].deviceName",
        ),
    ])
    .await;
}

#[tokio::test]
async fn markets_and_placement() {
    expect_of_specs(&[
        ("spotMarketOptions: {maxPrice: ''}", ""),
        (
            "spotMarketOptions: {maxPrice: '0.05'}",
            "warn aws-spot-price-too-low spotMarketOptions.maxPrice",
        ),
        ("marketType: CapacityBlock", "deny aws-market-options-conflict marketType"),
        ("capacityReservationId: cr-0123456789abcdef0", ""),
        (
            "capacityReservationId: cr-0123",
            "deny aws-capacity-reservation-id-malformed capacityReservationId",
        ),
        (
            "capacityReservationId: cr-0123456789abcdef1",
            "deny aws-capacity-reservation-unusable capacityReservationId",
        ),
        ("placementGroupName: rack", "deny aws-placement-group-unusable placementGroupName"),
        (
            "placementGroupPartition: 2",
            "deny aws-placement-partition-invalid placementGroupPartition",
        ),
        (
            "{placementGroupName: racks, placementGroupPartition: 4}",
            "deny aws-placement-group-unusable placementGroupPartition",
        ),
        ("{tenancy: host, hostID: h-0123456789abcdef0, placementGroupName: dropped}", ""),
        ("{tenancy: host, hostID: h-0123456789abcdef1}", "deny aws-dedicated-host-unusable hostID"),
        ("{tenancy: host, hostID: h-1}", "deny aws-dedicated-host-invalid hostID"),
        (
            "{tenancy: default, hostID: h-0123456789abcdef0}",
            "deny aws-dedicated-host-invalid tenancy",
        ),
    ])
    .await;
}

#[tokio::test]
async fn what_the_cluster_passes_on() {
    let tags = |count: usize| {
        let tags = (0..count).map(|at| (format!("key-{at}"), json!("value")));
        json!({"spec": {"additionalTags": Value::Object(tags.collect())}}).to_string()
    };
    let external = format!("{EXTERNAL}\nspec: {{sshKeyName: null}}");
    expect_of_templates(
        |_| {},
        &[
            ("sshKeyName: opps", "", "", "deny aws-key-pair-not-found sshKeyName"),
            (
                "",
                "",
                "spec: {sshKeyName: opps}",
                "deny aws-key-pair-not-found AWSCluster spec.sshKeyName",
            ),
            ("sshKeyName: ''", "", "spec: {sshKeyName: opps}", ""),
            ("", "", "spec: {sshKeyName: ''}", ""),
            ("", "", "spec: {sshKeyName: null}", "deny aws-key-pair-not-found sshKeyName"),
            ("", "", &external, ""),
            ("additionalTags: {'aws:a': b}", "", "", "deny aws-tag-invalid additionalTags[aws:a]"),
            (
                "",
                "",
                "spec: {additionalTags: {'aws:a': b}}",
                "deny aws-tag-invalid AWSCluster spec.additionalTags[aws:a]",
            ),
            ("additionalTags: {Name: mine, key-0: mine}", "", &tags(45), ""),
            ("additionalTags: {team: mine}", "", &tags(45), "deny aws-tag-invalid additionalTags"),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_malformed_region_is_reported_in_the_cluster() {
    let bench = Bench::of_tenant(Aws);
    bench.put_all(&[Manifest::provider_cluster(Aws).with("spec: {region: us-east1}")]);
    let found = edits(&bench.create(&Manifest::deployment(Aws)).await);
    assert!(found.contains("warn aws-region-malformed AWSCluster spec.region"), "{found}");
}

#[tokio::test]
async fn the_accounts_metadata_defaults_count_only_where_they_are_enforced() {
    let prepare = |bench: &Bench| {
        bench.cloud.edit_region(|region| {
            let defaults = region.metadata_defaults.get_or_insert_default();
            defaults.instance_metadata_tags = Some("enabled".to_owned());
            defaults.http_endpoint = Some("disabled".to_owned());
            defaults.http_tokens = Some("required".to_owned());
            defaults.http_tokens_enforced = Some("enabled".to_owned());
        });
    };
    let cases = [
        ("", "", "", "deny aws-metadata-defaults-conflict instanceMetadataOptions.httpTokens"),
        ("instanceMetadataOptions: {httpTokens: required}", "", "", ""),
    ];
    expect_of_templates(prepare, &cases).await;
}

#[tokio::test]
async fn another_namespaces_sets_give_no_suggestions() {
    let bench = Bench::of_tenant(Aws);
    bench.put_set(&Manifest::machine_set(Aws));
    let template = Manifest::template(Aws).with_spec(
        "ami: {id: ami-0a1b2c3d4e5f60719}\n\
        additionalSecurityGroups: [{filters: [{name: 'tag:Name', values: [none]}]}]",
    );
    let said = Vec::from_iter(
        bench.create(&template).await.verdict.findings.iter().map(ToString::to_string),
    );
    assert_eq!(said.len(), 2, "{said:?}");
    assert!(
        said.iter().all(|it| !it.contains("ami-0a1b2c3d4e5f60718") && !it.contains("demo-x7k2p")),
        "{said:?}"
    );
}

/// Of the template `worker`, over the three zones.
pub fn control_plane(bench: &Bench, replicas: i32) -> Manifest {
    let domains =
        ["a", "b", "c"].map(|it| json!({"name": format!("us-east-1{it}"), "controlPlane": true}));
    bench.put_all(&[Manifest::cluster(Aws).merged(&["status", "failureDomains"], json!(domains))]);
    let machine = json!({"spec": {"infrastructureRef": link(Kind::AwsMachineTemplate, "worker")}});
    let spec = json!({"replicas": replicas, "version": "v1.34.1", "machineTemplate": machine});
    Manifest::of_tenant(Kind::KubeadmControlPlane, Aws, "masters", json!({"spec": spec}))
}

#[test]
fn no_shared_rule_speaks_of_a_provider_spec() {
    let spec = serde_json::to_value(machine_api::aws::Spec::default()).unwrap();
    let nested =
        ["volumeSize", "deviceName", "throughputMib", "maxPrice", "availabilityZone", "kmsKey"];
    let keys = spec.as_object().unwrap().keys().map(String::as_str);
    let fields = keys.filter(|key| key.contains(char::is_uppercase)).chain(nested);
    let words = Vec::from_iter(fields.chain(["providerSpec", "MachineSet", "ami.id", "subnet.id"]));
    assert!(words.contains(&"blockDevices"));
    for rule in rules::all().filter(|rule| matches!(rule.check, Check::Aws(_))) {
        let named =
            words.iter().find(|word| rule.what.contains(*word) || rule.remedy.contains(*word));
        assert_eq!(named, None, "{}", rule.id);
    }
    // Messages, and the remedies that a rule gives in place of its own, are only in its code.
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../rules/src/aws");
    for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let source = std::fs::read_to_string(&file).unwrap();
        let code = source.split_once("check: Check::").map_or(&*source, |(_, code)| code);
        for text in code.split('"').skip(1).step_by(2) {
            let named = words.iter().find(|word| text.contains(*word));
            assert_eq!(named, None, "{text:?} in {}", file.display());
        }
    }
}
