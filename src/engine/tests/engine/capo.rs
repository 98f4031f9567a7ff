//! What CAPO makes of a machine's image, flavor, placement, disks and labels.

use machineguard_model::Kind;
use machineguard_model::Platform::OpenStack;
use serde_json::json;

use crate::bench::{Bench, Outcome, Table};
use crate::manifest::{Manifest, yaml};
use crate::policy::governed;
use crate::tenant::link;

fn image_id(last_digit: u8) -> String {
    format!("image: {{filter: null, id: 3b9d6c1e-8a47-4f20-b6d3-5c0e9f1a450{last_digit}}}")
}

/// Each finding's action and rule, and the object and field to edit.
pub fn sources(outcome: &Outcome) -> String {
    let lines = outcome.verdict.findings.iter().map(|finding| {
        let place = finding.source.as_ref().map_or_else(
            || finding.field.clone(),
            |source| format!("{} {}", source.object.kind.as_str(), source.field),
        );
        format!("{} {} {place}", finding.action.as_str(), finding.rule)
    });
    lines.collect::<Vec<_>>().join("; ")
}

async fn expect(cases: &[(impl AsRef<str>, &str)]) {
    Bench::of_tenant(OpenStack).expect_of_new_specs(&Manifest::template(OpenStack), cases).await;
}

#[tokio::test]
async fn an_image_is_found_by_name_tags_or_id() {
    let filter = |filter| format!("image: {{filter: {filter}}}");
    expect(&[
        (filter("{name: rhcos-4.19}"), ""),
        (filter("{name: rhcos-4.55}"), "deny openstack-image-not-found image.filter.name"),
        (filter("{name: rhcos-4.3}"), "deny openstack-image-not-found image.filter.name"),
        (filter("{name: rhcos-4.4}"), "deny openstack-image-not-active image.filter.name"),
        (filter("{name: rhcos-nightly}"), "deny openstack-image-duplicated image.filter.name"),
        (filter("{name: rhcos-nightly, tags: [tested]}"), ""),
        (filter("{name: null, tags: [nightly, tested]}"), ""),
        (filter("{name: null, tags: [nightly]}"), "deny openstack-image-duplicated image.filter"),
        (filter("{tags: [tested]}"), "deny openstack-image-not-found image.filter"),
        (
            filter("{name: null, tags: [nightly, old]}"),
            "deny openstack-image-not-found image.filter",
        ),
        (image_id(3), "deny openstack-image-not-active image.id"),
        // Hidden, and then one of two namesakes.
        (image_id(4), ""),
        (image_id(5), ""),
        (image_id(9), "deny openstack-image-not-found image.id"),
        (
            format!("{}\nflavor: {{filter: {{name: m1.tiny}}}}", image_id(1)),
            "deny openstack-flavor-too-small flavor.filter.name",
        ),
    ])
    .await;
}

#[tokio::test]
async fn an_image_of_the_resource_controller_is_listed_as_not_checked() {
    let template =
        Manifest::template(OpenStack).with_spec("image: {filter: null, imageRef: {name: node}}");
    let outcome = Bench::of_tenant(OpenStack).create(&template).await;
    assert_eq!(outcome.summary(), "");
    let mut unchecked = outcome.verdict.unchecked.iter();
    assert!(unchecked.any(|it| it.field == "spec.template.spec.image.imageRef.name"));

    // It is no way around a policy about images.
    let policy = yaml(
        "metadata: {name: a}\n\
        spec: {match: {families: [ClusterAPI]}, onUnknown: Deny, \
        validations: [{name: v, expression: \"image.name != ''\"}]}",
    );
    let outcome = governed(Bench::of_tenant(OpenStack), [policy]).create(&template).await;
    assert_eq!(outcome.summary(), "deny fact-unknown image.imageRef.name");
}

#[tokio::test]
async fn a_flavor_is_reported_as_its_version_writes_it() {
    expect(&[
        ("flavor: {filter: {name: m1.larg}}", "deny openstack-flavor-not-found flavor.filter.name"),
        ("flavor: {filter: {name: '4'}}", "deny openstack-flavor-not-found flavor.filter.name"),
        ("flavor: {filter: null, id: '4'}", ""),
        ("flavor: {filter: null, id: m1.large}", "deny openstack-flavor-not-found flavor.id"),
        ("flavor: {filter: null, id: '1'}", "deny openstack-flavor-too-small flavor.id"),
        ("flavor: m1.large", ""),
        ("flavor: m1.larg", "deny openstack-flavor-not-found flavor"),
        ("flavor: v1.large", "warn openstack-flavor-has-no-disk flavor"),
        ("{flavor: never-read, flavorID: '4'}", ""),
        ("{flavor: m1.large, flavorID: '44'}", "deny openstack-flavor-not-found flavorID"),
        ("{flavor: null, flavorID: 'https://nova.example/flavors/4'}", ""),
    ])
    .await;
}

#[test]
fn policies_see_one_shape_for_both_versions() {
    let canonical = |patch| {
        let template = Manifest::template(OpenStack).with_spec(patch);
        Bench::of_tenant(OpenStack).read(&template).launches[0].spec.canonical()
    };
    let old = canonical("{flavor: m1.large, ports: [{disablePortSecurity: true}]}");
    assert_eq!(old, canonical("ports: [{enablePortSecurity: false}]"));
    assert_eq!(old["flavor"]["filter"]["name"], "m1.large");
    assert_eq!(old["ports"][0]["enablePortSecurity"], false);
}

#[tokio::test]
async fn key_pairs_server_groups_tags_and_metadata() {
    expect(&[
        ("sshKeyName: ops", ""),
        ("sshKeyName: opps", "deny openstack-key-pair-not-found sshKeyName"),
        ("serverGroup: {filter: {name: demo-x7k2p-worker}}", ""),
        ("serverGroup: {id: 0c7e5b1a-52f4-4d3c-8b0e-7a9d1c2e3f01}", ""),
        (
            "serverGroup: {filter: {name: demo-x7k2p-workers}}",
            "deny openstack-server-group-unusable serverGroup.filter.name",
        ),
        (
            "serverGroup: {id: 0c7e5b1a-52f4-4d3c-8b0e-7a9d1c2e3f09}",
            "deny openstack-server-group-unusable serverGroup.id",
        ),
        ("tags: [a, b/c]", "deny openstack-tag-invalid tags[1]"),
        (
            "serverMetadata: [{key: a, value: b}, {key: a/b, value: c}]",
            "deny openstack-metadata-invalid serverMetadata[1]",
        ),
    ])
    .await;
}

#[tokio::test]
async fn the_clusters_tags_count_once_towards_the_servers() {
    let bench = Bench::of_tenant(OpenStack);
    let template = Manifest::template(OpenStack).merged(
        &["spec", "template", "spec", "tags"],
        json!(Vec::from_iter((0..50).map(|it| format!("t{it}")))),
    );
    for (tags, expected) in
        [("[t0, t49]", ""), ("[t50]", "deny openstack-tag-invalid spec.template.spec.tags")]
    {
        bench.put_all(&[Manifest::provider_cluster(OpenStack).with_spec(&format!("tags: {tags}"))]);
        assert_eq!(sources(&bench.create(&template).await), expected);
    }
    bench.put_all(&[Manifest::provider_cluster(OpenStack).with_spec("tags: [a, b/c]")]);
    assert_eq!(
        sources(&bench.create(&Manifest::template(OpenStack)).await),
        "deny openstack-tag-invalid OpenStackCluster spec.tags[1]"
    );
}

#[tokio::test]
async fn volumes_and_local_disks() {
    let device = |rest| format!("additionalBlockDevices: [{{name: etcd, sizeGiB: 10, {rest}}}]");
    let root = |rest| format!("rootVolume: {{{rest}}}");
    expect(&[
        (root("sizeGiB: 16, type: fast, availabilityZone: {name: nova}"), ""),
        (root("sizeGiB: 15"), "deny openstack-root-volume-too-small rootVolume.sizeGiB"),
        (root("sizeGiB: 501"), "deny openstack-volume-too-large rootVolume.sizeGiB"),
        (root("sizeGiB: 16, type: fats"), "deny openstack-volume-type-not-found rootVolume.type"),
        (
            root("sizeGiB: 16, availabilityZone: {name: az1}"),
            "deny openstack-volume-zone-not-found rootVolume.availabilityZone.name",
        ),
        (
            root("sizeGiB: 16, type: archive, availabilityZone: {name: nova}"),
            "deny openstack-volume-type-zone-mismatch rootVolume.type",
        ),
        (device("storage: {type: Volume}"), ""),
        (
            device("storage: {type: Volume, volume: {type: fats}}"),
            "deny openstack-volume-type-not-found additionalBlockDevices[0].storage.volume.type",
        ),
        (
            device("storage: {type: Local}"),
            "deny openstack-local-disks-too-large additionalBlockDevices",
        ),
        (
            device("storage: {type: Volume}").replace("etcd", "root"),
            "deny openstack-block-device-invalid additionalBlockDevices[0].name",
        ),
    ])
    .await;
}

#[tokio::test]
async fn the_failure_domain_is_the_servers_zone_and_a_volumes_only_if_it_says_so() {
    let bench = Bench::of_tenant(OpenStack);
    let mut table = Table::default();
    for (domain, volume_zone, expected) in [
        ("az1", "null", ""),
        ("AZ1", "null", "deny openstack-zone-not-found spec.template.spec.failureDomain"),
        ("az1:compute-7", "null", ""),
        ("nova", "{from: Machine}", ""),
        (
            "az1",
            "{from: Machine}",
            "warn openstack-volume-zone-not-found OpenStackMachineTemplate spec.template.spec.rootVolume.availabilityZone.from",
        ),
    ] {
        let volume = format!("rootVolume: {{sizeGiB: 16, availabilityZone: {volume_zone}}}");
        bench.put_all(&[Manifest::template(OpenStack).with_spec(&volume)]);
        let deployment =
            Manifest::deployment(OpenStack).with_spec(&format!("failureDomain: '{domain}'"));
        let actual = sources(&bench.create(&deployment).await);
        table.require(actual == expected, format!("{domain} {volume_zone}: {actual}"));
    }
    table.finish();
}

#[tokio::test]
async fn a_machine_has_no_role_or_zone_until_its_machine_arrives() {
    let bench = Bench::of_tenant(OpenStack);
    bench.put_all(&[Manifest::provider_cluster(OpenStack).with(
        "spec: {managedSecurityGroups: {}}\n\
        status: {workerSecurityGroup: {id: gone}, controlPlaneSecurityGroup: {id: d2c80b69-37fa-4e51-9c64-8b1a5d0f2e02}}",
    )]);
    let spec = json!({"spec": Manifest::template(OpenStack).spec()});
    let server = Manifest::of_tenant(Kind::OpenStackMachine, OpenStack, "one", spec)
        .with("metadata: {labels: {cluster.x-k8s.io/cluster-name: demo}}");
    assert_eq!(bench.create(&server).await.summary(), "");
    let wrong = bench.create(&server.with_spec("sshKeyName: opps")).await;
    assert_eq!(wrong.summary(), "deny openstack-key-pair-not-found sshKeyName");

    let spec = json!({"clusterName": "demo", "infrastructureRef": link(server.kind, "one")});
    let machine = Manifest::of_tenant(Kind::CapiMachine, OpenStack, "one", json!({"spec": spec}));
    bench.put_all(std::slice::from_ref(&machine));
    assert_eq!(
        sources(&bench.create(&server).await),
        "deny openstack-security-group-not-found OpenStackCluster status.workerSecurityGroup.id"
    );
    bench.put_all(&[machine.with("metadata: {labels: {cluster.x-k8s.io/control-plane: ''}}")]);
    assert_eq!(bench.create(&server).await.summary(), "");
}

#[tokio::test]
async fn without_an_openstack_cluster_only_static_rules_run() {
    let bench = Bench::of_tenant(OpenStack);
    bench.remove(&Manifest::provider_cluster(OpenStack));
    let template = Manifest::template(OpenStack).with_spec("{flavor: gone, tags: [a/b]}");
    assert_eq!(
        bench.create(&template).await.summary(),
        "warn link-not-found spec.template.spec; warn openstack-tag-invalid tags[0]"
    );
}
