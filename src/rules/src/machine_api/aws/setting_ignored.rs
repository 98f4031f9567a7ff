use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-setting-ignored",
    action: Action::Warn,
    what: "The provider drops a setting: `iops` or `throughputMib` that it does not send for the \
        volume's type, `deleteOnTermination: false`, `virtualName`, `noDevice`, a block device \
        without `ebs`, a second way to name a KMS key, a load balancer of an unknown type, or a \
        placement group beside `placement.host`.",
    why: "The instance launches as if the setting were not there. Above all, every volume is \
        deleted with its Machine. See AWSMachineProviderConfig in OpenShift's API reference, \
        and BlockDeviceMapping in the EC2 API Reference.",
    remedy: "Remove the setting.",
    example: Example {
        bad: "blockDevices: [{ebs: {volumeType: gp2, iops: 3000}}]",
        field: "blockDevices[0].ebs.iops",
        good: "blockDevices: [{ebs: {volumeType: gp3, iops: 3000}}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpec(check),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    for (index, device) in spec.block_devices.iter().enumerate() {
        let path = |key: &str| format!("blockDevices[{index}].{key}");
        mapping(index, device, &path, cx);
        if let Some(ebs) = &device.ebs {
            volume(ebs, &|key| path(&format!("ebs.{key}")), cx);
        }
    }
    for (index, balancer) in spec.load_balancers.iter().enumerate() {
        if !balancer.is_registered() {
            let fault = "is neither classic nor network, so the instance is not registered";
            cx.refuse(&format!("loadBalancers[{index}].type"), &balancer.kind, fault)
                .remedy("Correct the type, or remove the entry.");
        }
    }
    let group = &spec.placement_group_name;
    if !group.is_empty()
        && spec.placement.host.is_some()
        && cx.input.cluster.has(Behaviour::AwsKnowsHost)
    {
        cx.report("placementGroupName", group, "is ignored beside placement.host");
    }
    Ok(())
}

fn mapping(
    index: usize,
    device: &spec::BlockDevice,
    path: &dyn Fn(&str) -> String,
    cx: &mut Context<'_>,
) {
    let spec::BlockDevice { device_name, no_device, virtual_name, ebs } = device;
    if !virtual_name.is_empty() {
        let message = "is ignored, since the provider maps only EBS volumes";
        cx.report(&path("virtualName"), virtual_name, message);
    }
    // EC2's own way to write it is the empty string, but beside a volume that means nothing.
    let written =
        || cx.input.object.provider_value().pointer(&format!("/blockDevices/{index}/noDevice"));
    if !no_device.is_empty() || (ebs.is_none() && written().is_some_and(|value| value == "")) {
        cx.report(&path("noDevice"), no_device, "is ignored, so the AMI's device stays");
    } else if ebs.is_none() && virtual_name.is_empty() && !device_name.is_empty() {
        cx.refuse(&path("deviceName"), device_name, "is ignored, since the entry has no ebs")
            .remedy("Describe the volume in ebs, or remove the entry.");
    }
}

fn volume(ebs: &spec::Ebs, path: &dyn Fn(&str) -> String, cx: &mut Context<'_>) {
    // The other types get their IOPS, or are denied.
    let dropped = match ebs.volume_type.as_str() {
        "" => Some("without a volumeType".to_owned()),
        "gp3" if ebs.iops < 0 => Some("since it is negative".to_owned()),
        kind @ ("gp2" | "gp3a" | "sc1" | "st1" | "standard") => Some(format!("for {kind}")),
        _ => None,
    };
    if let Some(reason) = dropped.filter(|_| ebs.iops != 0) {
        cx.report(&path("iops"), ebs.iops, format!("is ignored {reason}"))
            .remedy("Give IOPS to a gp3, io1 or io2 volume, or remove iops.");
    }
    if ebs.volume_type.is_empty() && ebs.throughput_mib != 0 {
        cx.report(&path("throughputMib"), ebs.throughput_mib, "is ignored without a volumeType")
            .remedy("Set volumeType to gp3, or remove throughputMib.");
    }
    if ebs.delete_on_termination == Some(false) {
        let message = "is ignored, so the volume is deleted with the Machine";
        cx.report(&path("deleteOnTermination"), false, message)
            .remedy("Keep data that must outlive a Machine on a PersistentVolume.");
    }
    let spec::Reference { id, arn, filters } = &ebs.kms_key;
    if !id.is_empty() && !arn.is_empty() && !arn.ends_with(id.as_str()) {
        cx.report(&path("kmsKey.arn"), arn, "is ignored beside kmsKey.id");
    }
    if !filters.is_empty() {
        cx.report(&path("kmsKey.filters"), "", "are ignored").remedy("Name the key by id or arn.");
    }
}
