//! What can be told of a cluster that has yet to be provisioned.

use machineguard_model::Platform::{Aws, OpenStack};

use crate::bench::Bench;
use crate::links::sources;
use crate::manifest::Manifest;

#[tokio::test]
async fn what_waits_for_provisioning_is_listed_as_not_checked() {
    let external = "{metadata: {annotations: {cluster.x-k8s.io/managed-by: ''}}, status: null}";
    let private = "{publicIP: true, subnet: {id: subnet-0aa11bb22cc33dd44}}";
    let group = "additionalSecurityGroups: [{filters: [{name: 'tag:Name', values: [later]}]}]";
    for (platform, cluster, spec, field) in [
        (Aws, "status: null", private, "subnet"),
        (Aws, "status: null", group, "additionalSecurityGroups[0]"),
        (
            OpenStack,
            external,
            "securityGroups: [{filter: {name: later}}]",
            "securityGroups[0].filter",
        ),
        (
            OpenStack,
            external,
            "ports: [{network: {filter: {name: later}}}]",
            "ports[0].network.filter",
        ),
    ] {
        let bench = Bench::of_tenant(platform);
        bench.put_all(&[Manifest::provider_cluster(platform).with(cluster)]);
        let outcome = bench.create(&Manifest::template(platform).with_spec(spec)).await;
        assert_eq!(outcome.summary(), "", "{spec}");
        let field = format!("spec.template.spec.{field}");
        assert!(outcome.verdict.unchecked.iter().any(|it| it.field == field), "{spec}");
    }
}

#[tokio::test]
async fn a_clusters_own_groups_must_exist_before_it_is_provisioned() {
    let bench = Bench::of_tenant(Aws);
    let overridden =
        "{spec: {network: {securityGroupOverrides: {node: sg-0ffffffffffffffff}}}, status: null}";
    bench.put_all(&[Manifest::provider_cluster(Aws).with(overridden)]);
    let outcome = bench.create(&Manifest::deployment(Aws)).await;
    assert_eq!(outcome.summary(), "deny aws-security-group-not-found spec.clusterName");
    let source = r#"in AWSCluster "demo-infra", spec.network.securityGroupOverrides.node"#;
    assert_eq!(sources(&outcome), [source]);
}
