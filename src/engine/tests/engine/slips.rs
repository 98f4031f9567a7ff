//! Slips that the API server stores without a word.

use machineguard_model::ClusterInfo;
use machineguard_model::Platform::{self, Aws, OpenStack};
use machineguard_model::machine_api::Dispatch;

use crate::bench::{Bench, Setup, Table};
use crate::manifest::{Manifest, yaml};

fn without_cluster(platform: Platform) -> Bench {
    Setup { cluster: ClusterInfo::default(), offline: true, ..Setup::new(platform) }.start()
}

#[tokio::test]
async fn what_a_machine_or_its_node_cannot_have_is_reported() {
    let (bench, set) = (Bench::offline(Aws), Manifest::machine_set(Aws));
    let mut table = Table::default();
    for (patch, rule, field) in [
        ("spec: {taints: [{key: a, effect: NoSchedul}]}", "taint", "spec.taints[0].effect"),
        ("spec: {taints: [{key: a=b, effect: NoExecute}]}", "taint", "spec.taints[0].key"),
        (
            "spec: {taints: [{key: a, value: b c, effect: NoExecute}]}",
            "taint",
            "spec.taints[0].value",
        ),
        ("metadata: {labels: {team: a b}}", "template-metadata", "metadata.labels.team"),
        ("metadata: {annotations: {a b: c}}", "template-metadata", "metadata.annotations.a b"),
        (
            "spec: {metadata: {labels: {'infra ': ''}}}",
            "node-metadata",
            "spec.metadata.labels.infra ",
        ),
    ] {
        let faulty = set.merged(set.kind.machine_keys(), yaml(patch));
        let finding = format!("{rule}-invalid spec.template.{field}");
        // Only the template's own metadata keeps a Machine from running.
        let action = if rule == "template-metadata" { "deny" } else { "warn" };
        table.row(patch, &bench.create(&faulty).await, &format!("{action} {finding}"));
        let scaled = bench.update(&faulty, &faulty.with("spec: {replicas: 1}")).await;
        table.compare(patch, &scaled, &format!("warn {finding}"));
    }
    table.finish();
}

#[tokio::test]
async fn a_taint_that_repeats_a_key_and_an_effect_never_reaches_the_node() {
    let taints =
        "[{key: a, value: '', effect: NoSchedule}, {key: a, value: b c, effect: NoSchedule}]";
    let machine = Manifest::machine(Aws).with(&format!("spec: {{taints: {taints}}}"));
    assert_eq!(Bench::offline(Aws).create(&machine).await.summary(), "");
}

#[tokio::test]
async fn another_clusters_mark_is_found_with_or_without_a_cluster() {
    let openstack = [
        (
            "{tags: [a=b, openshiftClusterID=other-abcde], serverMetadata: {openshiftClusterID: other-abcde}}",
            "warn openstack-cluster-id-foreign serverMetadata.openshiftClusterID; \
            warn openstack-cluster-id-foreign tags[1]",
        ),
        (
            "networks: [{filter: {name: a}, portTags: [openshiftClusterID=demo]}]",
            "warn openstack-cluster-id-foreign networks[0].portTags[0]",
        ),
        (
            "{tags: [openshiftClusterID=demo-x7k2p], serverMetadata: {openshiftClusterID: demo-x7k2p}}",
            "",
        ),
    ];
    let aws = [(
        "tags: [{name: kubernetes.io/cluster/other-abcde, value: owned}]",
        "warn aws-tag-reserved tags[0].name",
    )];
    for (platform, cases) in [(OpenStack, &openstack[..]), (Aws, &aws)] {
        for bench in [Bench::offline(platform), without_cluster(platform)] {
            bench.expect_of_new_specs(&Manifest::machine_set(platform), cases).await;
        }
    }
}

#[tokio::test]
async fn only_a_worker_is_warned_of_the_masters_user_data() {
    for platform in Platform::ALL {
        let bench = Bench::offline(platform);
        for name in ["master-user-data", "master-user-data-managed"] {
            bench.put_secret(name, "userData", "{}");
            let patch = format!("userDataSecret: {{name: {name}}}");
            let workers = Manifest::machine_set(platform).with_spec(&patch);
            let master = Manifest::machine(platform).with_role("master").with_spec(&patch);
            let warning = "warn user-data-of-control-plane userDataSecret.name";
            assert_eq!(bench.create(&workers).await.summary(), warning);
            assert_eq!(bench.create(&master).await.summary(), "");
        }
    }
}

#[tokio::test]
async fn a_shared_selector_is_reported_while_it_can_be_mended() {
    let (bench, set) = (Bench::offline(Aws), Manifest::machine_set(Aws));
    bench.put_set(&set);
    let copy = set.with("metadata: {name: worker-b}");
    assert_eq!(bench.create(&copy).await.summary(), "warn selector-shared spec.selector");
    assert_eq!(bench.create(&set).await.summary(), "");
    assert_eq!(bench.create(&set.renamed("worker-b")).await.summary(), "");
    assert_eq!(bench.update(&copy, &copy.with("spec: {replicas: 1}")).await.summary(), "");
}

#[tokio::test]
async fn a_spec_of_the_wrong_kind_is_judged_as_the_cloud_that_it_is_evidently_for() {
    const UNEXPECTED: &str = "warn provider-spec-kind-unexpected kind";
    let aws = [
        ("kind: AWSMachineProviderSpec", UNEXPECTED),
        ("{kind: null, apiVersion: null}", UNEXPECTED),
        (
            "{kind: AWSMachineProviderSpec, ami: {id: rhcos}}",
            "deny aws-ami-id-malformed ami.id; warn provider-spec-kind-unexpected kind",
        ),
    ];
    without_cluster(Aws).expect_of_new_specs(&Manifest::machine_set(Aws), &aws).await;
    let openstack =
        [("kind: OpenStackMachineProviderSpec", UNEXPECTED), ("kind: null", UNEXPECTED)];
    let set = Manifest::machine_set(OpenStack);
    without_cluster(OpenStack).expect_of_new_specs(&set, &openstack).await;
}

#[test]
fn no_other_cloud_is_taken_for_ours() {
    let bench = without_cluster(Aws);
    for (spec, expected) in [
        ("{kind: AWSMachineProviderSpec}", Some(Aws)),
        ("{kind: ASWMachineProviderConfig}", Some(Aws)),
        ("{apiVersion: awsproviderconfig.openshift.io/v1beta1}", Some(Aws)),
        ("{apiVersion: openstackproviderconfig.openshift.io/v1alpha1}", Some(OpenStack)),
        ("{kind: AWSMachineProviderSpec, flavor: a, cloudName: b}", Some(OpenStack)),
        ("{kind: AzureMachineProviderSpec, ami: {}, placement: {}}", None),
        ("{kind: OCIMachineProviderConfig, instanceType: a}", None),
        ("{apiVersion: machine.openshift.io/v1beta1, vmSize: a, image: {}, subnet: b}", None),
        ("{machineType: a, disks: [], zone: b, tags: [], userDataSecret: {}}", None),
        ("{template: a, numCPUs: 4, network: {}, workspace: {}}", None),
        ("{image: {url: a}, hostSelector: {}, userData: {}}", None),
        ("{instanceType: a, imageId: b, securityGroups: []}", None),
        ("text", None),
    ] {
        let mut set = Manifest::machine_set(Aws);
        *set.spec_mut() = yaml(spec);
        let expected = expected.map_or(Dispatch::Unsupported, Dispatch::Supported);
        assert_eq!(bench.read(&set).machine_api().dispatch, expected, "{spec}");
    }
}
