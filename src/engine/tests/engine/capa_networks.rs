//! The subnet and the security groups that CAPA chooses, and those that it has yet to create.

use machineguard_model::Platform::Aws;
use machineguard_model::aws::Subnet;

use crate::bench::{Bench, Table};
use crate::capa::{EXTERNAL, control_plane, expect, expect_of_templates};
use crate::manifest::Manifest;

const NO_SUBNET: &str = "deny aws-subnet-not-found subnet";
const IN_ZONE_B: &str = "failureDomain: us-east-1b";
const IN_ZONE_C: &str = "failureDomain: us-east-1c";
const SUBNET_A: &str = "subnet: {id: subnet-0aa11bb22cc33dd44}";
const UNMATCHED: &str = "subnet: {filters: [{name: 'tag:Name', values: [none]}]}";
const UNMATCHED_GROUP: &str =
    "additionalSecurityGroups: [{filters: [{name: 'tag:Name', values: [none]}]}]";

fn add_subnets(bench: &Bench) {
    let subnet = |id: &str, vpc: &str, zone: &str, (key, value): (&str, &str)| Subnet {
        id: id.to_owned(),
        vpc: vpc.to_owned(),
        zone: zone.to_owned(),
        tags: [(key.to_owned(), value.to_owned())].into(),
        ..Subnet::default()
    };
    let secondary = ("sigs.k8s.io/cluster-api-provider-aws/association", "secondary");
    let namesake = ("Name", "demo-x7k2p-subnet-private-us-east-1b");
    bench.cloud.edit_region(|region| {
        let subnets = region.subnets.get_or_insert_default();
        subnets.push(subnet("subnet-0500", "vpc-0aa11bb22cc33dd44", "us-east-1a", secondary));
        subnets.insert(0, subnet("subnet-0600", "vpc-0cc33dd44ee55ff66", "us-east-1a", namesake));
    });
}

#[tokio::test]
async fn a_named_subnet_must_meet_every_condition() {
    const PRIVATE: &str = "subnet: {filters: [{name: 'tag:Name', values: ['*-private-*']}]}";
    expect_of_templates(
        add_subnets,
        &[
            (SUBNET_A, "failureDomain: us-east-1a", "", ""),
            (SUBNET_A, IN_ZONE_B, "", NO_SUBNET),
            (SUBNET_A, "failureDomain: us-east-1z", "", "deny aws-zone-not-found MachineDeployment failureDomain"),
            (SUBNET_A, "failureDomain: eu-west-1a", "", "deny aws-zone-outside-region MachineDeployment failureDomain"),
            ("subnet: {id: subnet-0404}", "", "", "deny aws-subnet-not-found subnet.id"),
            ("subnet: {id: private}", "", "", "deny aws-name-invalid subnet.id"),
            ("subnet: {id: subnet-0aa11bb22cc33dd44, filters: [{name: vpc-id, values: [vpc-1]}]}", "", "", NO_SUBNET),
            (UNMATCHED, "", "", NO_SUBNET),
            (PRIVATE, IN_ZONE_C, "", ""),
            ("subnet: {id: subnet-0500}", "", "", NO_SUBNET),
            ("{publicIP: true, subnet: {id: subnet-0aa11bb22cc33dd44}}", "", "", NO_SUBNET),
            ("{publicIP: true, subnet: {id: subnet-0dd44ee55ff66aa77}}", "", "", ""),
            ("subnet: {id: subnet-0dd44ee55ff66aa77}", "", "", "warn aws-subnet-without-egress subnet"),
            // Of the two that match, the one in the cluster's VPC is in a zone that has the type.
            ("{instanceType: x2iedn.xlarge, subnet: {filters: [{name: 'tag:Name', values: ['*-1b']}]}}", "", "", ""),
            ("{networkInterfaces: [eni-1], instanceType: x2iedn.xlarge}", "failureDomain: us-east-1a", "", ""),
        ],
    )
    .await;
}

#[tokio::test]
async fn without_one_the_clusters_list_decides() {
    let only = |entry: &str| {
        format!("spec: {{network: {{subnets: [{{availabilityZone: us-east-1a, {entry}}}]}}}}")
    };
    let no_domain = "deny aws-subnet-not-found MachineDeployment failureDomain";
    expect_of_templates(
        |_| {},
        &[
            ("instanceType: x2iedn.xlarge", IN_ZONE_B, "", ""),
            ("", IN_ZONE_C, "", no_domain),
            (
                "",
                "failureDomain: us-east-1z",
                "",
                "deny aws-zone-not-found MachineDeployment failureDomain",
            ),
            ("publicIP: true", "", "", ""),
            ("publicIP: true", IN_ZONE_B, "", no_domain),
            (
                "publicIP: true",
                "",
                &only("id: subnet-0aa11bb22cc33dd44"),
                "deny aws-subnet-not-found publicIP",
            ),
            ("", "", &only("id: subnet-0aa11bb22cc33dd44, zoneType: local-zone"), NO_SUBNET),
            (
                "",
                "",
                &only("id: private, resourceID: subnet-0404"),
                "deny aws-subnet-not-found AWSCluster spec.network.subnets[0].resourceID",
            ),
            ("", "", &format!("{EXTERNAL}\nspec: {{network: null}}"), NO_SUBNET),
        ],
    )
    .await;
}

#[tokio::test]
async fn security_groups() {
    const GONE: &str = "status: {networkStatus: {securityGroups: {lb: {id: sg-0404}}}}";
    expect_of_templates(
        |_| {},
        &[
            ("additionalSecurityGroups: [{id: sg-0404}]", "", "", "deny aws-security-group-not-found additionalSecurityGroups[0].id"),
            (UNMATCHED_GROUP, "", "", "warn aws-security-group-filter-unmatched additionalSecurityGroups[0]"),
            (UNMATCHED_GROUP, "", EXTERNAL, "warn aws-security-group-not-found additionalSecurityGroups"),
            ("additionalSecurityGroups: [{id: sg-0cc33dd44ee55ff66}]", "", "", "deny aws-security-group-wrong-vpc additionalSecurityGroups[0]"),
            ("securityGroupOverrides: {node: sg-0404}", "", "", "deny aws-security-group-not-found securityGroupOverrides.node"),
            ("securityGroupOverrides: {controlplane: sg-0404}", "", "", ""),
            ("securityGroupOverrides: {node: sg-0404}", "", EXTERNAL, ""),
            ("", "", GONE, "deny aws-security-group-not-found AWSCluster status.networkStatus.securityGroups.lb.id"),
            ("securityGroupOverrides: {lb: sg-0bb22cc33dd44ee55}", "", GONE, ""),
        ],
    )
    .await;
}

#[tokio::test]
async fn what_the_provider_will_create_is_not_missing() {
    const MANAGED: &str = "{spec: {network: null}, status: null}";
    const OWN_VPC: &str =
        "{spec: {network: {subnets: [{id: subnet-0aa11bb22cc33dd44}]}}, status: null}";
    const GROWING: &str = "spec: {network: {vpc: {tags: {sigs.k8s.io/cluster-api-provider-aws/cluster/demo: owned}}, \
        subnets: [{id: new, availabilityZone: us-east-1c}]}}";
    const BY_ROLE: &str =
        "subnet: {filters: [{name: 'tag:kubernetes.io/role/internal-elb', values: ['1']}]}";
    expect_of_templates(
        |_| {},
        &[
            ("", IN_ZONE_C, MANAGED, ""),
            ("publicIP: true", "", MANAGED, ""),
            (UNMATCHED, "", MANAGED, ""),
            (UNMATCHED_GROUP, "", MANAGED, ""),
            (UNMATCHED, IN_ZONE_C, GROWING, ""),
            ("publicIP: true", IN_ZONE_B, OWN_VPC, ""),
            (BY_ROLE, "", OWN_VPC, ""),
            (UNMATCHED, "", OWN_VPC, NO_SUBNET),
            (
                UNMATCHED,
                "",
                &format!("{EXTERNAL}\nspec: {{network: null}}\nstatus: null"),
                NO_SUBNET,
            ),
            // It creates none of these.
            ("subnet: {id: subnet-0404}", "", MANAGED, "deny aws-subnet-not-found subnet.id"),
            ("ami: {id: ami-0fffffffffffffff0}", "", MANAGED, "deny aws-ami-not-found ami.id"),
            ("sshKeyName: opps", "", MANAGED, "deny aws-key-pair-not-found sshKeyName"),
            (
                "instanceType: x2iedn.xlarge",
                "failureDomain: us-east-1a",
                MANAGED,
                "deny aws-instance-type-not-offered instanceType",
            ),
        ],
    )
    .await;
}

#[tokio::test]
async fn a_control_plane_is_denied_only_if_it_cannot_avoid_the_failure_domain() {
    let mut table = Table::default();
    // The type is offered in two of the three zones, and the cluster has a subnet in each.
    let subnets = [
        "0aa11bb22cc33dd44, availabilityZone: us-east-1a",
        "0bb22cc33dd44ee55, availabilityZone: us-east-1b",
        "0cc33dd44ee55ff66, availabilityZone: us-east-1c",
    ];
    let subnets = subnets.map(|it| format!("{{id: subnet-{it}}}")).join(", ");
    let cluster = Manifest::provider_cluster(Aws)
        .with(&format!("spec: {{network: {{subnets: [{subnets}]}}}}"));
    for (spec, replicas, action, fault) in [
        ("instanceType: x2iedn.xlarge", 3, "deny", "aws-instance-type-not-offered"),
        ("instanceType: x2iedn.xlarge", 1, "warn", "aws-instance-type-not-offered"),
        ("instanceType: m6i.xlarg", 1, "deny", "aws-instance-type-not-found"),
    ] {
        let bench = Bench::of_tenant(Aws);
        let (masters, template) =
            (control_plane(&bench, replicas), Manifest::template(Aws).with_spec(spec));
        bench.remove(&Manifest::deployment(Aws));
        bench.put_all(&[cluster.clone(), template.clone(), masters.clone()]);
        let case = format!("{spec}, {replicas}");
        let found = format!("{action} {fault} AWSMachineTemplate instanceType");
        expect(&mut table, &case, &bench.create(&masters).await, &found);
        let found = format!("{action} {fault} instanceType");
        expect(&mut table, &case, &bench.create(&template).await, &found);
    }
    table.finish();
}

#[tokio::test]
async fn a_group_with_an_id_and_filters_gets_a_warning() {
    let both =
        "additionalSecurityGroups: [{id: sg-0bb22cc33dd44ee55, filters: [{name: a, values: [b]}]}]";
    let outcome = Bench::of_tenant(Aws).create(&Manifest::template(Aws).with_spec(both)).await;
    assert_eq!(outcome.summary(), "warn aws-reference-ignored additionalSecurityGroups[0].filters");
}
