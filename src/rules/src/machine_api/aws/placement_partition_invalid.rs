use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-placement-partition-invalid",
    action: Action::Deny,
    what: "`placementGroupPartition` is outside 1 to 7, or is set without `placementGroupName`.",
    why: "The stock webhook refuses it, zero included. See `placementGroupPartition` of \
        AWSMachineProviderConfig in OpenShift's API reference.",
    remedy: "Name the group and a partition from 1 to 7, or remove the partition.",
    example: Example {
        bad: "placementGroupName: racks\nplacementGroupPartition: 8",
        field: "placementGroupPartition",
        good: "placementGroupName: racks\nplacementGroupPartition: 3",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpecs(check, check_capa),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    let Some(partition) = spec.placement_group_partition else { return Ok(()) };
    if !cx.input.object.machine_api().is_malformed("placementGroupPartition") {
        check_partition(partition, &spec.placement_group_name, cx);
    }
    Ok(())
}

fn check_capa(spec: &CapaSpec, cx: &mut Context<'_>) {
    if spec.machine.placement_group_partition != 0 {
        check_partition(
            spec.machine.placement_group_partition,
            &spec.machine.placement_group_name,
            cx,
        );
    }
}

fn check_partition(partition: i32, group: &str, cx: &mut Context<'_>) {
    if !(1..=7).contains(&partition) {
        cx.report("placementGroupPartition", partition, format!("{partition} is outside 1 to 7"));
    } else if group.is_empty() {
        cx.report("placementGroupPartition", partition, "is set without a placementGroupName");
    }
}
