//! Edits of a Machine that has an instance.

use machineguard_model::Platform::{Aws, OpenStack};
use machineguard_model::facts::Cause;

use crate::bench::Bench;
use crate::fake_cloud::Behaviour;
use crate::manifest::Manifest;

const OVERRIDE: &str = "metadata: {annotations: {machineguard.io/allow-live-edit: 'true'}}";
const NEW_IMAGE: &str = "image: rhcos-4.19";
const IMAGE_DENIED: &str = "deny control-plane-boot-edit image";

fn master() -> Manifest {
    Manifest::running(OpenStack).with_role("master")
}

#[tokio::test]
async fn aws_fields_apply_in_place_or_at_the_next_launch() {
    let worker = [
        ("tags: [{name: team, value: a}]", ""),
        ("apiVersion: awsproviderconfig.openshift.io/v1beta1", ""),
        (
            "{instanceType: null, InstanceType: m6i.xlarge, keyName: '', metadataServiceOptions: {}}",
            "",
        ),
        ("keyName: ops", "warn live-edit-ignored keyName"),
        ("ami: {id: ami-0e0e0e0e0e0e0e0e1}", "warn live-edit-ignored ami.id"),
    ];
    Bench::new(Aws).expect_of_spec_edits(&Manifest::running(Aws), &worker).await;
    let master = [
        ("loadBalancers: [{name: demo-x7k2p-int, type: network}]", ""),
        ("keyName: ops", "warn live-edit-ignored keyName"),
        ("ami: {id: ami-0e0e0e0e0e0e0e0e1}", "deny control-plane-boot-edit ami.id"),
        ("instanceType: m5.large", "deny control-plane-boot-edit instanceType"),
    ];
    Bench::new(Aws)
        .expect_of_spec_edits(&Manifest::running(Aws).with_role("master"), &master)
        .await;
}

#[tokio::test]
async fn an_openstack_master_keeps_what_it_booted_from() {
    let bench = Bench::new(OpenStack);
    let from_image = [
        (NEW_IMAGE, IMAGE_DENIED),
        ("flavor: m1.xlarge", "deny control-plane-boot-edit flavor"),
        ("tags: [a]", "warn live-edit-ignored tags"),
    ];
    bench.expect_of_spec_edits(&master(), &from_image).await;
    let from_volume = [
        (
            "rootVolume: {sourceUUID: rhcos-4.19}",
            "deny control-plane-boot-edit rootVolume.sourceUUID",
        ),
        ("rootVolume: {availabilityZone: nova}", ""),
        (NEW_IMAGE, "warn live-edit-ignored image"),
    ];
    bench
        .expect_of_spec_edits(
            &master().with_spec("rootVolume: {diskSize: 50, sourceUUID: rhcos-4.5}"),
            &from_volume,
        )
        .await;
}

#[tokio::test]
async fn replacing_a_deleted_image_with_one_that_exists_is_denied() {
    let lost = master().with_spec("image: rhcos-lab");
    Bench::new(OpenStack).expect_of_spec_edits(&lost, &[(NEW_IMAGE, IMAGE_DENIED)]).await;
}

#[tokio::test]
async fn an_edit_may_record_what_the_instance_really_has() {
    for (platform, outdated) in [
        (Aws, "{instanceType: m5.large, ami: {id: ami-1234567a}}"),
        (OpenStack, "{flavor: m1.small, image: rhcos-lab}"),
    ] {
        let real = Manifest::running(platform).with_role("master");
        assert_eq!(
            Bench::new(platform).update(&real.with_spec(outdated), &real).await.summary(),
            ""
        );
    }
}

#[tokio::test]
async fn the_guard_holds_while_the_cloud_is_down() {
    let bench = Bench::new(OpenStack);
    bench.cloud.behave(Behaviour::Failing(Cause::Unavailable));
    bench
        .expect_of_spec_edits(
            &master(),
            &[(NEW_IMAGE, "deny control-plane-boot-edit image; warn fact-unknown image")],
        )
        .await;
}

#[tokio::test]
async fn relabelling_in_the_same_edit_does_not_lift_the_guard() {
    let edited = master().with_role("worker").with_spec(NEW_IMAGE);
    assert_eq!(Bench::new(OpenStack).update(&master(), &edited).await.summary(), IMAGE_DENIED);
}

#[tokio::test]
async fn the_guard_starts_with_any_sign_of_an_instance() {
    let (bench, pending) =
        (Bench::new(OpenStack), Manifest::machine(OpenStack).with_role("master"));
    bench.expect_of_spec_edits(&pending, &[(NEW_IMAGE, "")]).await;
    for sign in [
        "status: {nodeRef: {name: master-0}}",
        "status: {addresses: [{type: InternalIP, address: 10.0.0.7}]}",
    ] {
        bench.expect_of_spec_edits(&pending.with(sign), &[(NEW_IMAGE, IMAGE_DENIED)]).await;
    }
}

#[tokio::test]
async fn a_server_id_annotation_alone_is_an_instance_only_before_4_10() {
    let copy = Manifest::machine(OpenStack)
        .with_role("master")
        .with("metadata: {annotations: {openstack-resourceId: a}}");
    for (version, denied) in [("4.9", true), ("unknown", true), ("4.10", false)] {
        let outcome =
            Bench::on_release(OpenStack, version).update(&copy, &copy.with_spec(NEW_IMAGE)).await;
        assert_eq!(outcome.summary().contains(IMAGE_DENIED), denied, "{version}");
    }
}

#[tokio::test]
async fn the_image_that_a_server_runs_on_can_be_recorded_though_it_could_not_launch() {
    for (image, rule) in [("rhcos-4.4", "not-active"), ("rhcos-nightly", "duplicated")] {
        let bench = Bench::new(OpenStack);
        bench.cloud.rebuild_server(image);
        let expected = format!("warn openstack-image-{rule} image");
        bench.expect_of_spec_edits(&master(), &[(&format!("image: {image}"), &expected)]).await;
    }
}

#[tokio::test]
async fn a_floating_ip_that_the_server_has_passes() {
    let attached = master().with("status: {addresses: [{type: ExternalIP, address: 192.0.2.7}]}");
    let cases = [
        ("floatingIP: 192.0.2.7", ""),
        ("floatingIP: 192.0.2.10", "warn openstack-floating-ip-unattached floatingIP"),
    ];
    Bench::new(OpenStack).expect_of_spec_edits(&attached, &cases).await;
}

#[tokio::test]
async fn other_credentials_must_see_the_instance() {
    let (bench, running) = (Bench::new(Aws), Manifest::running(Aws));
    bench.put_secret("rotated", "credentials", "valid");
    let cases = [
        ("credentialsSecret: {name: rotated}", ""),
        (
            "credentialsSecret: {name: absent}",
            "deny live-edit-loses-instance credentialsSecret.name; warn credentials-secret-not-found credentialsSecret",
        ),
    ];
    bench.expect_of_spec_edits(&running, &cases).await;
    let unseen = Manifest::running(OpenStack).with("spec: {providerID: 'openstack:///elsewhere'}");
    let cases = [
        ("cloudName: other", "deny live-edit-loses-instance cloudName"),
        ("cloudsSecret: {namespace: null}", ""),
    ];
    Bench::new(OpenStack).expect_of_spec_edits(&unseen, &cases).await;
}

#[tokio::test]
async fn the_override_admits_even_a_return_to_a_deleted_image() {
    let bench = Bench::new(OpenStack);
    let cases = [
        (NEW_IMAGE, "warn live-edit-ignored image"),
        ("image: rhcos-lab", "warn live-edit-ignored image; warn openstack-image-not-found image"),
    ];
    bench.expect_of_spec_edits(&master().with(OVERRIDE), &cases).await;
    bench
        .expect_of_spec_edits(
            &master().with(&OVERRIDE.replace("true", "false")),
            &[(NEW_IMAGE, IMAGE_DENIED)],
        )
        .await;
    let adopted = master().with(OVERRIDE).with("spec: {providerID: 'openstack:///other'}");
    assert_eq!(
        bench.update(&master(), &adopted).await.summary(),
        "warn provider-id-changed spec.providerID"
    );
}

#[tokio::test]
async fn before_4_10_any_openstack_edit_destroys_the_server() {
    const NODE_LABEL: &str = "spec: {metadata: {labels: {team: a}}}";
    let cases = [
        (OpenStack, "4.9", NODE_LABEL, "deny live-edit-destroys-server spec.metadata"),
        (
            OpenStack,
            "4.9",
            "spec: {providerSpec: {value: {keyName: ''}}}",
            "deny live-edit-destroys-server spec.providerSpec.value",
        ),
        (
            OpenStack,
            "4.9",
            &format!("{NODE_LABEL}\n{OVERRIDE}"),
            "warn live-edit-destroys-server spec.metadata",
        ),
        (
            OpenStack,
            "4.9",
            "spec: {metadata: {labels: {}}}",
            "deny live-edit-destroys-server spec.metadata",
        ),
        (OpenStack, "4.9", "spec: {metadata: {}}", ""),
        (OpenStack, "4.9", "metadata: {labels: {team: a}}", ""),
        (OpenStack, "4.10", NODE_LABEL, ""),
        (OpenStack, "unknown", NODE_LABEL, ""),
        (Aws, "4.9", NODE_LABEL, ""),
    ];
    for (platform, version, patch, expected) in cases {
        let running = Manifest::running(platform);
        assert_eq!(
            Bench::on_release(platform, version)
                .update(&running, &running.with(patch))
                .await
                .summary(),
            expected,
            "{platform} {version} {patch}"
        );
    }
}

#[tokio::test]
async fn an_edit_that_destroys_the_server_is_not_called_harmless() {
    let (bench, worker) = (Bench::on_release(OpenStack, "4.7"), Manifest::running(OpenStack));
    for (old, action) in [(worker.clone(), "deny"), (worker.with(OVERRIDE), "warn")] {
        let expected = format!("{action} live-edit-destroys-server spec.providerSpec.value");
        bench.expect_of_spec_edits(&old, &[(NEW_IMAGE, &expected), ("tags: [a]", &expected)]).await;
    }
    for (version, doubts) in [("unknown", true), ("4.10", false)] {
        let bench = Bench::on_release(OpenStack, version);
        let outcome = bench.update(&worker, &worker.with_spec(NEW_IMAGE)).await;
        assert_eq!(outcome.summary(), "warn live-edit-ignored image");
        assert_eq!(outcome.verdict.findings[0].message.contains("destroys the server"), doubts);
    }
}

#[tokio::test]
async fn the_guard_cannot_be_left_by_naming_another_cloud() {
    let cases = [(
        "{kind: GCPMachineProviderSpec, image: rhcos-4.19}",
        "deny provider-spec-wrong-cloud spec.providerSpec.value",
    )];
    Bench::new(OpenStack).expect_of_spec_edits(&master(), &cases).await;
}

#[tokio::test]
async fn a_machine_is_restored_with_its_instance_though_its_image_is_gone() {
    let restored = master().with_spec("image: rhcos-lab");
    assert_eq!(
        Bench::new(OpenStack).create(&restored).await.summary(),
        "warn openstack-image-not-found image"
    );
}

#[tokio::test]
async fn credentials_that_found_nothing_can_be_mended_though_the_server_is_gone() {
    let lost = master().with("spec: {providerID: 'openstack:///gone'}").with_spec("cloudName: ''");
    Bench::new(OpenStack).expect_of_spec_edits(&lost, &[("cloudName: openstack", "")]).await;
}
