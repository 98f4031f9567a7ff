//! What HyperShift and CAPO make of a NodePool on OpenStack.

use machineguard_model::Platform::OpenStack;

use crate::bench::Bench;
use crate::capo::sources;
use crate::manifest::Manifest;

const MISSING_NETWORK: &str = "additionalPorts: [{network: {filter: {name: storag}}}]";

fn hosted(settings: &str) -> Manifest {
    Manifest::hosted_cluster(OpenStack)
        .with(&format!("spec: {{platform: {{openstack: {settings}}}}}"))
}

#[tokio::test]
async fn findings_are_at_the_pools_own_fields() {
    let second =
        |port| format!("additionalPorts: [{{network: {{filter: {{name: storage}}}}}}, {port}]");
    let cases = [
        ("{}".to_owned(), ""),
        ("imageName: rhcos-4.55".into(), "deny openstack-image-not-found openstack.imageName"),
        ("imageName: rhcos-nightly".into(), "deny openstack-image-duplicated openstack.imageName"),
        ("imageName: null".into(), ""),
        (
            "{imageName: null, flavor: m1.larg}".into(),
            "deny openstack-flavor-not-found openstack.flavor",
        ),
        ("flavor: m1.tiny".into(), "deny openstack-flavor-too-small openstack.flavor"),
        ("availabilityZone: az1".into(), ""),
        (
            "availabilityZone: az2".into(),
            "deny openstack-zone-not-found openstack.availabilityZone",
        ),
        (
            MISSING_NETWORK.into(),
            "deny openstack-network-not-found openstack.additionalPorts[0].network.filter",
        ),
        (
            second("{vnicType: drect}"),
            "deny openstack-port-invalid openstack.additionalPorts[1].vnicType",
        ),
        // Each port gets the managed group.
        (
            second("{network: {filter: {name: radio}}}"),
            "deny openstack-port-security-disabled openstack.additionalPorts[1]",
        ),
        (second("{network: {filter: {name: radio}}, portSecurityPolicy: Disabled}"), ""),
        // Only the last pair is sent.
        (second("{allowedAddressPairs: [{ipAddress: a}, {ipAddress: 10.0.0.5}]}"), ""),
        (
            second("{allowedAddressPairs: [{ipAddress: 10.0.0.5}, {ipAddress: a}]}"),
            "deny openstack-port-invalid openstack.additionalPorts[1].allowedAddressPairs[1].ipAddress",
        ),
        (
            second("{network: {filter: {name: k8s-clusterapi-cluster-team-a-hosted-demo-x7k2p}}}"),
            "",
        ),
    ];
    Bench::of_tenant(OpenStack).expect_of_new_specs(&Manifest::node_pool(OpenStack), &cases).await;
}

#[tokio::test]
async fn what_hypershift_ignores_is_not_checked() {
    let (bench, pool) = (Bench::of_tenant(OpenStack), Manifest::node_pool(OpenStack));
    let in_place = pool.with("spec: {management: {upgradeType: InPlace}}");
    assert_eq!(bench.create(&in_place.with_spec("availabilityZone: az2")).await.summary(), "");
    bench.put_all(&[hosted("{subnets: [{filter: {name: storage}}]}")]);
    assert_eq!(bench.create(&pool.with_spec(MISSING_NETWORK)).await.summary(), "");
}

#[tokio::test]
async fn an_inherited_fault_is_to_be_edited_in_the_hosted_cluster() {
    let bench = Bench::of_tenant(OpenStack);
    for (settings, rule, field) in [
        ("{subnets: [{filter: {name: storag}}]}", "subnet-not-found", "subnets[0].filter"),
        (
            "{network: {id: gone}, subnets: [{filter: {name: storage}}]}",
            "network-not-found",
            "network.id",
        ),
        ("{tags: [a, b/c]}", "tag-invalid", "tags[1]"),
    ] {
        bench.put_all(&[hosted(settings)]);
        let outcome = bench.create(&Manifest::node_pool(OpenStack)).await;
        assert_eq!(outcome.summary(), format!("deny openstack-{rule} spec.clusterName"));
        let source = format!("deny openstack-{rule} HostedCluster spec.platform.openstack.{field}");
        assert_eq!(sources(&outcome), source);
    }
    // Without subnets, CAPO makes a network whatever this says.
    bench.put_all(&[hosted("{network: {id: gone}}")]);
    assert_eq!(bench.create(&Manifest::node_pool(OpenStack)).await.summary(), "");
}

#[tokio::test]
async fn an_autoscaled_pools_shortage_is_reported_at_its_minimum() {
    let pool = Manifest::node_pool(OpenStack)
        .with("spec: {replicas: null, autoScaling: {min: 90, max: 99}}");
    let summary = Bench::of_tenant(OpenStack).create(&pool).await.summary();
    assert!(summary.contains("openstack-quota-exceeded spec.autoScaling.min"), "{summary}");
}
