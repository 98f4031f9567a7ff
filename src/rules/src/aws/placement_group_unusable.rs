use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-placement-group-unusable",
    action: Action::Deny,
    what: "The placement group does not exist, or does not have the partition.",
    why: "EC2 refuses the launch. The provider does not create placement groups.",
    remedy: "Create the group, or correct the name or partition.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "placementGroupName: rack",
        field: "placementGroupName",
        good: "placementGroupName: racks",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    let name = &spec.placement_group_name;
    // With a host placement, the provider drops the group.
    if name.is_empty() || spec.placement.host.is_some() {
        return Ok(());
    }
    let groups = cx.need("placementGroupName", aws::PlacementGroups)?;
    match (groups.iter().find(|group| group.name == *name), spec.placement_group_partition) {
        (None, _) => {
            cx.not_found(
                "placementGroupName",
                "placement group",
                name,
                groups.iter().map(|group| group.name.as_str()),
            );
        }
        (Some(group), Some(1..=7)) if group.strategy != "partition" => {
            cx.report(
                "placementGroupPartition",
                name,
                format!("is set, but group {} has the strategy {}", quoted(name), group.strategy),
            );
        }
        (Some(group), Some(partition @ 1..=7)) if (1..partition).contains(&group.partitions) => {
            cx.report(
                "placementGroupPartition",
                partition,
                format!(
                    "is {partition}, but group {} has {} partitions",
                    quoted(name),
                    group.partitions
                ),
            );
        }
        _ => {}
    }
    Ok(())
}
