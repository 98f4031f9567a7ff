use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::openstack::Usage;
use machineguard_model::text::counted;

use crate::PlanInput;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-quota-exceeded",
    action: Action::Warn,
    what: "A new object or a scale-up would pass the project's quota of instances, cores, \
        memory or volumes.",
    why: "The Machines beyond the quota stay in Provisioning. Usage changes by the minute, so \
        this only warns. A compute limit of 0 that is already in use is taken as unknown.",
    remedy: "Raise the quota, or ask for fewer Machines.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::NewMachineSet,
        bad: "spec: {replicas: 40}",
        field: "spec.replicas",
        good: "spec: {replicas: 3}",
    },
    check: Check::OpenStack(check),
};

fn check(plan: &os::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let PlanInput { added_machines: added, wanted_machines, replicas_field, .. } = cx.input;
    let excesses = if added > 0 { excesses(plan, added, cx) } else { Vec::new() };
    if !excesses.is_empty() {
        let more = counted(usize::try_from(added).unwrap_or(usize::MAX), "more Machine");
        let message =
            format!("{more} would pass the quota of {}: {}", cx.place(), excesses.join("; "));
        let fault = cx.report(&plan.flavor.path, wanted_machines, message);
        if let Some(replicas) = replicas_field {
            replicas.clone_into(&mut fault.finding.field);
        }
    }
    Ok(())
}

fn excesses(plan: &os::Plan, added: i64, cx: &mut PlanContext<'_>) -> Vec<String> {
    let mut demands: Vec<(&str, Usage, i64)> = Vec::new();
    if let (Ok(flavor), Ok(quota)) =
        (super::lookup::flavor(plan, cx), cx.need(&plan.flavor.path, os::ComputeQuota))
    {
        demands.extend([
            ("instances", quota.instances, 1),
            ("cores", quota.cores, flavor.vcpus),
            ("MiB of RAM", quota.ram_mib, flavor.ram_mib),
        ]);
        // With unified limits, Nova shows a limit that is not registered as 0.
        let is_unregistered =
            |(_, usage, _): &mut (_, Usage, _)| usage.limit == 0 && usage.used > 0;
        let unknown: Vec<_> = demands.extract_if(.., is_unregistered).map(|it| it.0).collect();
        if !unknown.is_empty() {
            let detail =
                format!("Nova shows a limit of 0 for {}, yet some are in use", listed(unknown));
            cx.leave_unchecked(&plan.flavor.path, Unknown::new(Cause::Inconclusive, detail));
        }
    }
    let sizes: Vec<i64> = plan.volumes.value.iter().map(|volume| volume.size_gib).collect();
    if !sizes.is_empty()
        && let Ok(quota) = cx.need(&plan.volumes.path, os::VolumeQuota)
    {
        let total = sizes.iter().fold(0_i64, |sum, size| sum.saturating_add(*size));
        demands.extend([
            ("volumes", quota.volumes, i64::try_from(sizes.len()).unwrap_or(i64::MAX)),
            ("GiB of volumes", quota.size_gib, total),
        ]);
    }
    let excess = |(what, Usage { used, limit }, each): (&str, Usage, i64)| {
        let needed = each.saturating_mul(added);
        (limit >= 0 && used.saturating_add(needed) > limit)
            .then(|| format!("{needed} {what} needed, {used} of {limit} in use"))
    };
    demands.into_iter().filter_map(excess).collect()
}
