use machineguard_model::aws::Tag;
use serde_json::{Value, json};

use super::super::fixtures::{UID, machine_with};
use super::super::spec_of;
use super::*;

fn resolved() -> Resolved {
    Resolved {
        image: "ami-1".to_owned(),
        root_device: "/dev/xvda".to_owned(),
        security_groups: vec!["sg-1".to_owned(), "sg-2".to_owned()],
        subnet: "subnet-1".to_owned(),
        zone: "us-east-1a".to_owned(),
    }
}

fn build(
    mut spec: Value,
    cluster: &ClusterInfo,
    needs_carrier: bool,
) -> Result<RunInstancesInput, CreateError> {
    spec.as_object_mut().unwrap().entry("instanceType").or_insert("m99.large".into());
    let machine = machine_with(spec);
    assert_eq!(machine.machine_api().provider_issues, []);
    let (owner, spec) = (Owner::of(&machine), spec_of(&machine).unwrap());
    Ok(run_instances(&owner, spec, cluster, &resolved(), needs_carrier, b"ignite")?
        .build()
        .unwrap())
}

fn input(spec: Value) -> RunInstancesInput {
    build(spec, &ClusterInfo::default(), false).unwrap()
}

#[test]
fn a_bare_spec_sends_nothing_else() {
    let tags = [("Name", "worker"), ("kubernetes.io/cluster/demo", "owned")]
        .map(|(key, value)| sdk::Tag::builder().key(key).value(value).build());
    let tagging = |resource: &str| {
        let specification = sdk::TagSpecification::builder().resource_type(resource.into());
        specification.set_tags(Some(tags.to_vec())).build()
    };
    let interface = sdk::InstanceNetworkInterfaceSpecification::builder()
        .device_index(0)
        .subnet_id("subnet-1")
        .groups("sg-1")
        .groups("sg-2")
        .delete_on_termination(true);
    let expected = RunInstancesInput::builder()
        .client_token(format!("{UID}_machines"))
        .min_count(1)
        .max_count(1)
        .image_id("ami-1")
        .instance_type("m99.large".into())
        .user_data("aWduaXRl")
        .tag_specifications(tagging("instance"))
        .tag_specifications(tagging("volume"))
        .network_interfaces(interface.build());
    assert_eq!(input(json!({})), expected.build().unwrap());
}

#[test]
fn plain_fields_are_passed_on() {
    let input = input(json!({
        "keyName": "ops",
        "iamInstanceProfile": {"id": "workers"},
        "deviceIndex": 1,
        "networkInterfaceType": "EFA",
        "metadataServiceOptions": {"authentication": "Required"},
        "cpuOptions": {"confidentialCompute": "AMDEncryptedVirtualizationNestedPaging"},
    }));
    assert_eq!(input.key_name(), Some("ops"));
    assert_eq!(input.iam_instance_profile().unwrap().name(), Some("workers"));
    assert_eq!(input.network_interfaces()[0].device_index(), Some(1));
    assert_eq!(input.network_interfaces()[0].interface_type(), Some("efa"));
    assert_eq!(input.metadata_options().unwrap().http_tokens(), Some(&"required".into()));
    assert_eq!(input.cpu_options().unwrap().amd_sev_snp(), Some(&"enabled".into()));
}

#[test]
fn the_spec_s_tags_beat_the_cluster_s_and_ours_beat_both() {
    let tag = |name: &str| Tag { name: name.to_owned(), value: "cluster".to_owned() };
    let cluster = ClusterInfo { resource_tags: vec![tag("a"), tag("b")], ..Default::default() };
    let tags = ["a", "Name", "kubernetes.io/cluster/other"]
        .map(|name| json!({"name": name, "value": "spec"}));
    let input = build(json!({"tags": tags}), &cluster, false).unwrap();
    let sent = input.tag_specifications()[0].tags().iter();
    let sent: Vec<_> = sent.map(|tag| (tag.key().unwrap(), tag.value().unwrap())).collect();
    let owned = ("kubernetes.io/cluster/demo", "owned");
    assert_eq!(sent, [("Name", "worker"), ("a", "spec"), ("b", "cluster"), owned]);
}

#[test]
fn a_public_address_in_a_wavelength_zone_is_the_carrier_s() {
    for (in_wavelength_zone, expected) in [(false, (Some(true), None)), (true, (None, Some(true)))]
    {
        let input =
            build(json!({"publicIp": true}), &ClusterInfo::default(), in_wavelength_zone).unwrap();
        let sent = &input.network_interfaces()[0];
        assert_eq!((sent.associate_public_ip_address, sent.associate_carrier_ip_address), expected);
    }
}

#[test]
fn a_dual_stack_cluster_gets_ipv6() {
    for (ip_family, primary) in [
        (IpFamily::DualStackIpv4Primary, (None, None)),
        (IpFamily::DualStackIpv6Primary, (Some(true), Some(1))),
    ] {
        let cluster = ClusterInfo { ip_family, ..Default::default() };
        let input = build(json!({}), &cluster, false).unwrap();
        let interface = &input.network_interfaces()[0];
        assert_eq!((interface.primary_ipv6, interface.ipv6_address_count), primary);
        assert_eq!(input.metadata_options().unwrap().http_protocol_ipv6(), Some(&"enabled".into()));
        let names = input.private_dns_name_options().unwrap();
        assert_eq!(names.hostname_type(), Some(&"resource-name".into()));
        assert_eq!(names.enable_resource_name_dns_aaaa_record(), Some(true));
    }
}

#[test]
fn volumes_get_only_the_settings_of_their_type_and_go_with_the_instance() {
    let input = input(json!({"blockDevices": [
        {"deviceName": "/dev/sdb", "virtualName": "ephemeral0"},
        {"ebs": {"volumeType": "gp3", "volumeSize": 120, "iops": 4000, "throughputMib": 250,
                 "encrypted": true, "kmsKey": {"id": "key", "arn": "arn"}}},
        {"deviceName": "/dev/sdc", "ebs": {"volumeType": "io2", "iops": 500, "throughputMib": 250,
                                           "kmsKey": {"arn": "arn"}}},
        {"deviceName": "/dev/sdd",
         "ebs": {"volumeType": "gp2", "iops": 500, "deleteOnTermination": false}},
        {"deviceName": "/dev/sde", "ebs": {"volumeType": "gp3", "iops": 0, "kmsKey": {"arn": ""}}},
    ]}));
    let ebs = |kind: &str| {
        sdk::EbsBlockDevice::builder().volume_type(kind.into()).delete_on_termination(true)
    };
    let root = ebs("gp3").volume_size(120).iops(4000).throughput(250);
    let expected = [
        ("/dev/xvda", root.encrypted(true).kms_key_id("key")),
        ("/dev/sdc", ebs("io2").iops(500).kms_key_id("arn")),
        ("/dev/sdd", ebs("gp2")),
        ("/dev/sde", ebs("gp3")),
    ]
    .map(|(name, ebs)| {
        sdk::BlockDeviceMapping::builder().device_name(name).ebs(ebs.build()).build()
    });
    assert_eq!(input.block_device_mappings(), expected);
}

#[test]
fn placement_follows_the_provider_s_precedence() {
    let at = sdk::Placement::builder;
    let host = json!({"affinity": "DedicatedHost", "dedicatedHost": {"id": "h-1"}});
    for (spec, expected) in [
        (json!({"placement": {"availabilityZone": "z"}}), Some(at().availability_zone("z"))),
        (json!({"placement": {"availabilityZone": "z"}, "subnet": {"id": "subnet-1"}}), None),
        (json!({"placement": {"tenancy": "dedicated"}}), Some(at().tenancy("dedicated".into()))),
        (json!({"placementGroupPartition": 2}), None),
        (
            json!({"placementGroupName": "g", "placementGroupPartition": 2}),
            Some(at().group_name("g").partition_number(2)),
        ),
        (
            json!({"placement": {"host": {"affinity": "AnyAvailable"}}}),
            Some(at().affinity("default")),
        ),
        (
            json!({"placement": {"tenancy": "host", "host": host}, "placementGroupName": "g"}),
            Some(at().affinity("host").host_id("h-1").tenancy("host".into())),
        ),
    ] {
        assert_eq!(input(spec.clone()).placement, expected.map(|it| it.build()), "{spec}");
    }
}

#[test]
fn markets_are_chosen_as_the_provider_chooses() {
    let market = |kind: &str| sdk::InstanceMarketOptionsRequest::builder().market_type(kind.into());
    let spot = |price: Option<&str>| {
        let options = sdk::SpotMarketOptions::builder()
            .spot_instance_type("one-time".into())
            .instance_interruption_behavior("terminate".into())
            .set_max_price(price.map(str::to_owned));
        Some(market("spot").spot_options(options.build()).build())
    };
    for (spec, expected) in [
        (json!({"spotMarketOptions": {}}), spot(None)),
        (json!({"marketType": "Spot"}), spot(None)),
        (json!({"spotMarketOptions": {"maxPrice": "0.5"}}), spot(Some("0.5"))),
        (json!({"marketType": "OnDemand", "spotMarketOptions": {}}), None),
    ] {
        assert_eq!(input(spec.clone()).instance_market_options, expected, "{spec}");
    }

    let block = input(json!({"marketType": "CapacityBlock", "capacityReservationId": "cr-1"}));
    assert_eq!(block.instance_market_options, Some(market("capacity-block").build()));
    let target = block.capacity_reservation_specification.unwrap().capacity_reservation_target;
    assert_eq!(target.unwrap().capacity_reservation_id(), Some("cr-1"));
}

#[test]
fn an_invalid_field_is_named() {
    let host = |affinity| json!({"placement": {"host": {"affinity": affinity}}});
    for (spec, field) in [
        (json!({"instanceType": ""}), "instanceType"),
        (json!({"networkInterfaceType": "ena"}), "networkInterfaceType"),
        (json!({"deviceIndex": 1_i64 << 40}), "deviceIndex"),
        (json!({"blockDevices": [{"ebs": {}}, {"ebs": {}}]}), "blockDevices[1]"),
        (json!({"placement": {"tenancy": "mine"}}), "placement.tenancy"),
        (host(""), "placement.host.affinity"),
        (host("DedicatedHost"), "placement.host.dedicatedHost.id"),
        (json!({"marketType": "spot"}), "marketType"),
        (json!({"marketType": "CapacityBlock"}), "capacityReservationId"),
        (json!({"marketType": "Spot", "capacityReservationId": "cr-1"}), "capacityReservationId"),
        (json!({"cpuOptions": {"confidentialCompute": "On"}}), "cpuOptions.confidentialCompute"),
    ] {
        let built = build(spec, &ClusterInfo::default(), false);
        let Err(CreateError::Invalid(message)) = built else { panic!("{field} was accepted") };
        assert!(message.starts_with(&format!("spec.providerSpec.value.{field}: ")), "{message}");
    }
}
