//! A ControlPlaneMachineSet's template is checked once per failure domain.

use machineguard_model::Kind::ControlPlaneMachineSet;
use machineguard_model::Platform::{self, Aws, OpenStack};

use crate::bench::Bench;
use crate::manifest::{Manifest, nested, yaml};

const DOMAINS: &str = "spec.template.machines_v1beta1_machine_openshift_io.failureDomains";
const ROOT_VOLUME: &str =
    "rootVolume: {diskSize: 50, sourceUUID: rhcos-4.5, availabilityZone: nova}";

fn across(platform: Platform, domains: &str) -> Manifest {
    let domains = nested(&["failureDomains", &platform.as_str().to_lowercase()], yaml(domains));
    Manifest::new(ControlPlaneMachineSet, platform)
        .merged(ControlPlaneMachineSet.machine_keys(), domains)
}

fn aws_domain(zone: &str, subnet: &str) -> String {
    format!("- {{placement: {{availabilityZone: {zone}}}, subnet: {subnet}}}\n")
}

fn private_subnet(zone: &str) -> String {
    format!(
        "{{type: Filters, filters: [{{name: 'tag:Name', values: [demo-x7k2p-subnet-private-{zone}]}}]}}"
    )
}

fn three_aws_zones() -> Manifest {
    across(
        Aws,
        &["us-east-1a", "us-east-1b", "us-east-1c"]
            .map(|zone| aws_domain(zone, &private_subnet(zone)))
            .concat(),
    )
}

#[tokio::test]
async fn failure_domains_replace_the_values_of_the_template() {
    let cases = [
        ("{subnet: null, placement: {availabilityZone: null}}", ""),
        ("{subnet: {id: subnet-stale}, placement: {availabilityZone: eu-west-1a}}", ""),
    ];
    Bench::new(Aws).expect_of_new_specs(&three_aws_zones(), &cases).await;
}

#[tokio::test]
async fn a_fault_of_the_template_is_reported_once_or_per_zone() {
    let cases = [
        ("ami: {id: ami-0fffffffffffffff0}", "deny aws-ami-not-found ami.id"),
        ("instanceType: x2iedn.xlarge", "deny aws-instance-type-not-offered instanceType"),
        (
            "instanceType: p4d.24xlarge",
            "deny aws-instance-type-not-offered instanceType; deny aws-instance-type-not-offered instanceType",
        ),
    ];
    Bench::new(Aws).expect_of_new_specs(&three_aws_zones(), &cases).await;
}

#[tokio::test]
async fn the_template_is_read_with_the_defaults_that_its_machines_will_get() {
    let bare = "{instanceType: null, placement: {region: null}, userDataSecret: null, credentialsSecret: null}";
    let cases = [(bare, ""), ("userDataSecret: {name: null}", "")];
    Bench::offline(Aws).expect_of_new_specs(&three_aws_zones(), &cases).await;
}

#[tokio::test]
async fn a_fault_of_an_aws_domain_is_reported_in_that_domain() {
    let cases = [
        (
            aws_domain("us-east-1z", &private_subnet("us-east-1b")),
            "aws-zone-not-found",
            "placement.availabilityZone",
        ),
        (aws_domain("us-east-1b", &private_subnet("us-east-1c")), "aws-subnet-not-found", "subnet"),
        (
            aws_domain("us-east-1b", "{type: ID, id: subnet-0fffffffffffffff0}"),
            "aws-subnet-not-found",
            "subnet.id",
        ),
    ];
    for (second, rule, field) in cases {
        let set = across(Aws, &(aws_domain("us-east-1a", &private_subnet("us-east-1a")) + &second));
        assert_eq!(
            Bench::new(Aws).create(&set).await.summary(),
            format!("deny {rule} {DOMAINS}.aws[1].{field}")
        );
    }
}

#[tokio::test]
async fn a_fault_of_an_openstack_domain_is_reported_in_that_domain() {
    let cases = [
        ("{availabilityZone: az9}", "openstack-zone-not-found", "availabilityZone"),
        (
            "{rootVolume: {availabilityZone: az1}}",
            "openstack-volume-zone-not-found",
            "rootVolume.availabilityZone",
        ),
        (
            "{rootVolume: {volumeType: slow}}",
            "openstack-volume-type-not-found",
            "rootVolume.volumeType",
        ),
    ];
    for (second, rule, field) in cases {
        let set = across(OpenStack, &format!("[{{availabilityZone: az1}}, {second}]"))
            .with_spec(ROOT_VOLUME);
        assert_eq!(
            Bench::new(OpenStack).create(&set).await.summary(),
            format!("deny {rule} {DOMAINS}.openstack[1].{field}")
        );
    }
}

#[tokio::test]
async fn without_failure_domains_the_template_is_checked_as_it_is() {
    let cases =
        [("flavor: m1.xlarge", ""), ("image: rhcos-lab", "deny openstack-image-not-found image")];
    Bench::new(OpenStack)
        .expect_of_spec_edits(&Manifest::new(ControlPlaneMachineSet, OpenStack), &cases)
        .await;
}

#[tokio::test]
async fn activation_asks_the_cloud_and_deactivation_does_not() {
    let (bench, active) = (
        Bench::new(OpenStack),
        Manifest::new(ControlPlaneMachineSet, OpenStack).with_spec("image: rhcos-lab"),
    );
    let inactive = active.with("spec: {state: Inactive}");
    assert_eq!(bench.update(&active, &inactive).await.summary(), "");
    assert_eq!(bench.cloud.calls(), 0);
    assert_eq!(
        bench.update(&inactive, &active).await.summary(),
        "warn openstack-image-not-found image"
    );
}

#[tokio::test]
async fn a_fault_that_moves_into_a_failure_domain_is_not_new() {
    let old = Manifest::new(ControlPlaneMachineSet, Aws).with_spec("subnet: {id: subnet-gone}");
    let new = across(Aws, &aws_domain("us-east-1a", "{type: ID, id: subnet-gone}"));
    let expected = format!("warn aws-subnet-not-found {DOMAINS}.aws[0].subnet.id");
    assert_eq!(Bench::new(Aws).update(&old, &new).await.summary(), expected);
}
