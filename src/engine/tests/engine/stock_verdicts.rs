//! Agreement with verdicts recorded from the stock webhook. The recording is not in this
//! repository; `MACHINEGUARD_STOCK_VERDICTS` says where it is.

use std::collections::BTreeSet;

use json_patch::jsonptr::Pointer;
use machineguard_model::{Action, Kind};
use serde_json::Value;

use crate::bench::{Bench, Outcome, Setup, Table};
use crate::manifest::Manifest;

/// The rows where machineguard means to differ, with its findings. `docs/reference/stock-differences.md`
/// gives the reasons.
const DIFFERENCES: &[(&str, &str)] = &[
    // Stock locks the user out.
    ("aws-machine-update-label-only-on-invalid", OLD_FAULT),
    ("aws-machine-update-deleting-invalid-hook-removed", OLD_FAULT),
    ("aws-machine-update-deleting-invalid-one-of-two-finalizers-removed", OLD_FAULT),
    ("aws-machineset-update-deleting-invalid-finalizer-removed", OLD_FAULT),
    // Stock admits a certain failure.
    (
        "aws-machine-cluster-label-empty",
        "deny cluster-label-empty metadata.labels[machine.openshift.io/cluster-api-cluster]",
    ),
    ("aws-machine-no-security-groups", "deny aws-security-groups-missing securityGroups"),
    (
        "aws-machine-zone-outside-region",
        "deny aws-zone-outside-region placement.availabilityZone; \
         warn aws-region-foreign placement.region",
    ),
    ("aws-machine-two-root-devices", "deny aws-root-device-duplicated blockDevices[1].deviceName"),
    (
        "aws-machine-nonsense-volume",
        "deny aws-ebs-size-invalid blockDevices[0].ebs.volumeSize; \
         deny aws-ebs-type-invalid blockDevices[0].ebs.volumeType",
    ),
    ("aws-machineset-selector-empty", "deny selector-empty spec.selector"),
    (
        "aws-machineset-template-provider-id",
        "deny provider-id-in-template spec.template.spec.providerID",
    ),
    ("openstack-machine-no-providerspec", "deny provider-spec-missing spec.providerSpec.value"),
    (
        "openstack-machine-required-fields-missing",
        "deny openstack-flavor-missing flavor; deny openstack-image-missing image; \
         deny openstack-network-missing networks",
    ),
    (
        "openstack-machine-bad-volumes",
        "deny openstack-block-device-invalid additionalBlockDevices[0].name; \
         deny openstack-block-device-invalid additionalBlockDevices[0].storage.type; \
         deny openstack-image-missing rootVolume.sourceUUID",
    ),
    ("openstack-machine-aws-spec", "deny provider-spec-wrong-cloud spec.providerSpec.value"),
    ("openstack-machineset-floating-ip", "deny openstack-address-in-template floatingIP"),
    // The same verdict, with more said.
    (
        "aws-machine-cluster-label-foreign",
        "warn cluster-label-foreign metadata.labels[machine.openshift.io/cluster-api-cluster]",
    ),
    (
        "aws-machine-throughput-2000",
        "warn aws-ebs-throughput-invalid blockDevices[0].ebs.throughputMib",
    ),
    (
        "aws-machine-throughput-without-type",
        "warn aws-setting-ignored blockDevices[0].ebs.throughputMib",
    ),
    ("aws-machine-userdata-secret-absent", "warn user-data-secret-not-found userDataSecret"),
    ("aws-machine-unknown-fields", UNKNOWN_KEYS),
    ("aws-machine-update-unknown-fields", UNKNOWN_KEYS),
    (
        "aws-machine-string-for-number",
        "deny provider-spec-malformed blockDevices[0].ebs.volumeSize",
    ),
    (
        "aws-machineset-no-template",
        "deny provider-spec-missing spec.template.spec.providerSpec.value; \
         deny selector-mismatch spec.template.metadata.labels",
    ),
];
const OLD_FAULT: &str = "warn aws-ami-missing ami";
const UNKNOWN_KEYS: &str = "warn provider-spec-unknown-key placement.zone; \
    warn provider-spec-unknown-key spotMarketOption";

/// The paths that a verdict denies, and the providerSpec fields that it warns about.
#[derive(Debug, PartialEq)]
struct Paths {
    denied: BTreeSet<String>,
    warned: BTreeSet<String>,
}

impl Paths {
    fn of_stock(row: &Value) -> Self {
        let list = |key: &str| {
            row[key]
                .as_array()
                .unwrap()
                .iter()
                .map(|path| path.as_str().unwrap().to_owned())
                .collect()
        };
        Self { denied: list("deniedPaths"), warned: list("warnedFields") }
    }

    /// With warnings spelt as the recording spells them.
    fn of_ours(kind: Kind, outcome: &Outcome) -> Self {
        let denied = outcome
            .verdict
            .with_action(Action::Deny)
            .map(|finding| finding.field.clone())
            .collect();
        let warned = outcome
            .verdict
            .with_action(Action::Warn)
            .map(|finding| finding.field.replace(&kind.provider_field(""), "providerSpec"));
        Self { denied, warned: warned.collect() }
    }
}

fn recorded_rows() -> Vec<Value> {
    let path = std::env::var("MACHINEGUARD_STOCK_VERDICTS")
        .unwrap_or_else(|error| panic!("MACHINEGUARD_STOCK_VERDICTS: {error}"));
    let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Of the newest release, as the recording is, and with no cloud, as stock has none.
fn bench_for(object: &Manifest) -> Bench {
    let mut setup = Setup { offline: true, ..Setup::new(object.platform) };
    setup.cluster.version = None;
    setup.start()
}

fn manifest(row: &Value, key: &str) -> Manifest {
    let text = |key: &str| row[key].as_str().unwrap();
    Manifest {
        kind: Kind::of(Kind::Machine.group(), text("kind")).unwrap(),
        platform: text("platform").parse().unwrap(),
        raw: row[key].clone(),
    }
}

#[tokio::test]
#[ignore = "needs the recording that MACHINEGUARD_STOCK_VERDICTS names"]
async fn verdicts_are_those_of_stock_but_for_the_listed_differences() {
    let rows = recorded_rows();
    let mut table = Table::default();
    for row in &rows {
        let (name, object) = (row["name"].as_str().unwrap(), manifest(row, "object"));
        let bench = bench_for(&object);
        let outcome = match row["operation"].as_str() {
            Some("CREATE") => bench.create(&object).await,
            _ => bench.update(&manifest(row, "oldObject"), &object).await,
        };
        let (stock, ours) = (Paths::of_stock(row), Paths::of_ours(object.kind, &outcome));
        let agree = stock == ours && row["allowed"] != outcome.verdict.is_denied();
        match DIFFERENCES.iter().find(|(listed, _)| *listed == name) {
            Some((_, findings)) => {
                table.require(!agree, format!("{name} is listed, but does not differ"));
                table.compare(name, &outcome, findings);
            }
            None => table.require(
                agree,
                format!("{name}\n  stock: {stock:?}\n   ours: {}", outcome.summary()),
            ),
        }
    }
    for (name, _) in DIFFERENCES {
        table.require(
            rows.iter().any(|row| row["name"] == *name),
            format!("{name} is listed, but was not recorded"),
        );
    }
    table.finish();
}

#[test]
fn the_manual_names_the_rule_of_every_difference() {
    let manual = include_str!("../../../../docs/reference/stock-differences.md");
    for finding in DIFFERENCES.iter().flat_map(|(_, findings)| findings.split("; ")) {
        let rule = finding.split(' ').nth(1).unwrap();
        assert!(manual.contains(&format!("`{rule}`")), "{rule}");
    }
}

#[tokio::test]
#[ignore = "needs the recording that MACHINEGUARD_STOCK_VERDICTS names"]
async fn what_both_admit_gets_the_defaults_of_stock() {
    let rows = recorded_rows();
    for row in rows.iter().filter(|row| row["operation"] == "CREATE" && row["allowed"] == true) {
        let object = manifest(row, "object");
        let bench = bench_for(&object);
        if bench.create(&object).await.verdict.is_denied() {
            continue;
        }
        let by_stock = row["defaults"].as_object().unwrap().iter().fold(
            object.clone(),
            |object, (pointer, value)| {
                let keys: Vec<String> = Pointer::parse(pointer)
                    .unwrap()
                    .tokens()
                    .map(|token| token.decoded().into_owned())
                    .collect();
                object.merged(&keys, value.clone())
            },
        );
        // As the provider reads them, since stock also respells keys.
        let (stock, ours) = (bench.read(&by_stock), bench.read(&bench.mutate(&object)));
        assert_eq!(
            (&ours.launches, ours.cluster_label()),
            (&stock.launches, stock.cluster_label()),
            "{}",
            row["name"]
        );
    }
}
