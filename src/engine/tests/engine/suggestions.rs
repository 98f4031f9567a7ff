//! What a finding suggests is safe to do.

use machineguard_model::Platform::{Aws, OpenStack};
use machineguard_model::openstack::Image;

use crate::bench::Bench;
use crate::manifest::Manifest;

/// An image is to be suggested exactly if it would be admitted. `spec` makes a set with an image.
async fn is_suggested(
    bench: &Bench,
    spec: impl Fn(&str) -> Manifest,
    slip: &str,
    image: &str,
) -> bool {
    let verdict = bench.create(&spec(slip)).await.verdict;
    assert!(verdict.findings.iter().any(|it| it.rule.ends_with("-not-found")), "{verdict:?}");
    let offer = format!("{image:?}");
    let is_suggested = verdict.findings.iter().any(|it| it.explanation().contains(&offer));
    let taken = bench.create(&spec(image)).await;
    assert_eq!(is_suggested, !taken.verdict.is_denied(), "{image}: {}", taken.summary());
    is_suggested
}

#[tokio::test]
async fn glance_images() {
    const VOLUME: &str = "rootVolume: {diskSize: 25}";
    let plain = Image { name: "fedora-coreos".into(), id: "id-1".into(), ..Image::default() };
    let cases = [
        (vec![plain.clone()], "{}", true),
        (vec![Image { status: "deactivated".into(), ..plain.clone() }], "{}", false),
        (vec![Image { status: "queued".into(), ..plain.clone() }], "{}", false),
        (vec![plain.clone(), Image { id: "id-2".into(), ..plain.clone() }], "{}", false),
        (vec![Image { min_ram_mib: 8193, ..plain.clone() }], "{}", false),
        (vec![Image { min_ram_mib: 8193, ..plain.clone() }], "flavor: m1.xlarge", true),
        (vec![Image { min_disk_gib: 81, ..plain.clone() }], "{}", false),
        (vec![Image { min_disk_gib: 26, ..plain.clone() }], VOLUME, false),
        (vec![Image { min_disk_gib: 25, ..plain.clone() }], VOLUME, true),
    ];
    for (images, patch, expected) in cases {
        let bench = Bench::new(OpenStack);
        images.iter().for_each(|image| bench.cloud.add_image(image.clone()));
        let base = Manifest::machine_set(OpenStack).with_spec(patch);
        let spec = |image: &str| match patch {
            VOLUME => {
                base.with_spec(&format!("{{image: null, rootVolume: {{sourceUUID: {image}}}}}"))
            }
            _ => base.with_spec(&format!("image: {image}")),
        };
        for slip in ["fedora-corxos", "id-1"] {
            let suggested = is_suggested(&bench, spec, slip, &plain.name).await;
            assert_eq!(suggested, expected, "{slip} among {images:?} with {patch}");
        }
    }
}

#[tokio::test]
async fn an_image_that_cannot_boot_does_not_hide_a_further_one_that_can() {
    let set = Manifest::machine_set(OpenStack).with_spec("image: rhcos-4.44");
    let verdict = Bench::new(OpenStack).create(&set).await.verdict;
    let message = &verdict.findings[0].message;
    assert!(message.ends_with(r#"did you mean "rhcos-4.19" or "rhcos-4.5"?"#), "{message}");
}

#[tokio::test]
async fn the_amis_of_other_sets() {
    let cases = [
        ("ami-0a1b2c3d4e5f60718", "{}", true),
        ("ami-0a1b2c3d4e5f60718", "blockDevices: [{ebs: {volumeSize: 15}}]", false),
        ("ami-0123456789abcdef0", "{}", false),
        ("ami-0d15ab1ed00000001", "{}", false),
        ("ami-0a64a64a64a64a640", "{}", false),
        ("ami-0a64a64a64a64a640", "instanceType: m6g.large", true),
        ("ami-0e0e0e0e0e0e0e0e1", "instanceType: t2.large", false),
        ("ami-00e4a00e4a00e4a01", "{}", false),
    ];
    for (ami, patch, expected) in cases {
        let bench = Bench::new(Aws);
        let base = Manifest::machine_set(Aws).with_spec(patch);
        let spec = |id: &str| base.with_spec(&format!("ami: {{id: {id}}}"));
        bench.put_set(&spec(ami).with("metadata: {name: other}"));
        let slip = format!("{}f", &ami[..ami.len() - 1]);
        assert_eq!(is_suggested(&bench, spec, &slip, ami).await, expected, "{ami} with {patch}");
    }
}

#[tokio::test]
async fn only_a_running_master_is_told_not_to_take_the_suggestion_as_an_edit() {
    let cases = [
        (OpenStack, "image: rhcos-lab", true),
        (OpenStack, "image: rhcos-4.4", true),
        (OpenStack, "flavor: m1.lage", true),
        (OpenStack, "keyName: opps", false),
        (Aws, "ami: {id: ami-0fffffffffffffff0}", true),
        (Aws, "instanceType: m6i.xlage", true),
    ];
    for (platform, patch, is_read_at_boot) in cases {
        for (machine, is_running_master) in [
            (Manifest::running(platform).with_role("master"), true),
            (Manifest::running(platform), false),
            (Manifest::machine(platform).with_role("master"), false),
        ] {
            let verdict = Bench::new(platform).audit(&machine.with_spec(patch)).await.verdict;
            let finding = verdict.findings.iter().find(|it| it.rule.contains("-not-")).unwrap();
            let is_told = finding.remedy.contains("use `machineguard replace`");
            assert_eq!(is_told, is_running_master && is_read_at_boot, "{finding}");
        }
    }
}
