use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-local-disks-too-large",
    action: Action::Deny,
    what: "The `Local` block devices together exceed the flavor's ephemeral space.",
    why: "Nova refuses the server, and the Machine stays in Provisioning.",
    remedy: "Use a flavor with more ephemeral space, or the storage type Volume.",
    example: Example {
        bad: "additionalBlockDevices: [{name: etcd, sizeGiB: 10, storage: {type: Local}}]",
        field: "additionalBlockDevices",
        good: "flavor: m1.xlarge\nadditionalBlockDevices: [{name: etcd, sizeGiB: 10, storage: {type: Local}}]",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let local = plan.block_devices.value.iter().filter(|device| device.storage.value == "Local");
    let wanted = local.fold(0_i64, |sum, device| sum.saturating_add(device.size_gib.value));
    if wanted <= 0 {
        return Ok(());
    }
    let flavor = super::lookup::flavor(plan, cx)?;
    if wanted > flavor.ephemeral_gib {
        let message = format!(
            "need {wanted} GiB of local disk, and flavor {} has {}",
            quoted(&flavor.name),
            flavor.ephemeral_gib
        );
        cx.report(&plan.block_devices.path, wanted, message);
    }
    Ok(())
}
