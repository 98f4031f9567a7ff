use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::machine_api::ProviderSpec;
use machineguard_model::openstack::Usage;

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
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    let added = cx.input.added_machines();
    let adopts_masters = object.kind == Kind::ControlPlaneMachineSet && cx.input.old().is_none();
    let launch = cx.input.object.view.launches.first().filter(|_| added > 0 && !adopts_masters);
    let Some(launch) = launch else { return Ok(()) };
    let ProviderSpec::OpenStack(spec) = &launch.spec else { return Ok(()) };
    let (shortfalls, place) = cx.about(launch, |cx| (shortfalls(spec, added, cx), cx.place()));
    if !shortfalls.is_empty() {
        let field = if object.kind == Kind::Machine {
            object.kind.provider_field("flavor")
        } else {
            "spec.replicas".to_owned()
        };
        let more = machineguard_model::text::counted(
            usize::try_from(added).unwrap_or(usize::MAX),
            "more Machine",
        );
        cx.report(
            &field,
            object.wanted_machines(),
            format!("{more} would pass the quota of {place}: {}", shortfalls.join("; ")),
        );
    }
    Ok(())
}

fn shortfalls(
    spec: &machine_api::openstack::Spec,
    added: i64,
    cx: &mut Context<'_>,
) -> Vec<String> {
    let mut demands: Vec<(&str, Usage, i64)> = Vec::new();
    if let (Ok(flavor), Ok(quota)) =
        (super::resolve::flavor(spec, cx), cx.need("flavor", os::ComputeQuota))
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
            cx.leave_unchecked("flavor", Unknown::new(Cause::Inconclusive, detail));
        }
    }
    let volumes = spec.volumes_on(cx.input.cluster);
    let sizes: Vec<i64> = volumes.iter().map(|volume| volume.size_gib).collect();
    if !sizes.is_empty()
        && let Ok(quota) = cx.need("rootVolume", os::VolumeQuota)
    {
        let total = sizes.iter().fold(0_i64, |sum, size| sum.saturating_add(*size));
        demands.extend([
            ("volumes", quota.volumes, i64::try_from(sizes.len()).unwrap_or(i64::MAX)),
            ("GiB of volumes", quota.size_gib, total),
        ]);
    }
    let shortfall = |(what, Usage { used, limit }, each): (&str, Usage, i64)| {
        let needed = each.saturating_mul(added);
        (limit >= 0 && used.saturating_add(needed) > limit)
            .then(|| format!("{needed} {what} needed, {used} of {limit} in use"))
    };
    demands.into_iter().filter_map(shortfall).collect()
}
