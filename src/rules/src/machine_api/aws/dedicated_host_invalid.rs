use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-dedicated-host-invalid",
    action: Action::Deny,
    what: "The dedicated-host settings are incomplete or contradict each other, or from \
        OpenShift 4.22 are used for the control plane.",
    why: "The stock webhook refuses them. For a control-plane template it does so only when the \
        Machine is created. See `placement.host` of AWSMachineProviderConfig in OpenShift's API \
        reference.",
    remedy: "Use tenancy host, an affinity, and either a host id or Dynamic allocation.",
    example: Example {
        bad: "placement: {tenancy: host, host: {affinity: DedicatedHost}}",
        field: "placement.host.dedicatedHost",
        good: "placement: {tenancy: host, host: {affinity: AnyAvailable}}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpecs(check, check_capa),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    let forbidden = cx.input.object.is_control_plane()
        && cx.input.cluster.has(Behaviour::AwsForbidsControlPlaneHostTenancy);
    for (field, message) in faults(&spec.placement, forbidden) {
        cx.report(&format!("placement.{field}"), message, message);
    }
    Ok(())
}

fn check_capa(spec: &CapaSpec, cx: &mut Context<'_>) {
    let machine = &spec.machine;
    let (id, is_dynamic) = (&machine.host_id, machine.dynamic_host_allocation.is_some());
    let is_named = !id.is_empty();
    let checks = [
        (
            is_named && !crate::aws::is_resource_id(id, "h-", &[17]),
            "hostID",
            "must be h- and 17 hexadecimal digits",
        ),
        (is_named && is_dynamic, "hostID", "cannot be set with dynamicHostAllocation"),
        (
            (is_named || is_dynamic) && !matches!(machine.tenancy.as_str(), "" | "host"),
            "tenancy",
            "must be host on a dedicated host",
        ),
    ];
    for (_, field, message) in checks.into_iter().filter(|(is_faulty, ..)| *is_faulty) {
        cx.report(field, message, message)
            .remedy("Use the tenancy host, and either a host's id or dynamic allocation.");
    }
}

fn faults(placement: &spec::Placement, forbidden: bool) -> Vec<(&'static str, &'static str)> {
    let host = match (placement.tenancy.as_str(), &placement.host) {
        ("host", _) if forbidden => {
            return vec![("tenancy", "cannot be host on the control plane")];
        }
        ("" | "default" | "dedicated", Some(_)) => return vec![("host", "needs the tenancy host")],
        ("host", Some(host)) => host,
        _ => return Vec::new(),
    };
    let dedicated = match (host.affinity.as_str(), &host.dedicated_host) {
        ("", _) => return vec![("host.affinity", "is required but not set")],
        ("DedicatedHost", None) => {
            return vec![("host.dedicatedHost", "is required with the affinity DedicatedHost")];
        }
        (_, None) => return Vec::new(),
        (_, Some(dedicated)) => dedicated,
    };
    let allocation = dedicated.dynamic_host_allocation.as_ref();
    let checks = match dedicated.allocation_strategy.as_str() {
        "" | "UserProvided" => vec![
            (
                !crate::aws::is_resource_id(&dedicated.id, "h-", &[8, 17]),
                "host.dedicatedHost.id",
                "must be h- and 8 or 17 hexadecimal digits",
            ),
            (
                allocation.is_some(),
                "host.dedicatedHost.dynamicHostAllocation",
                "needs the allocationStrategy Dynamic",
            ),
        ],
        "Dynamic" => vec![
            (
                host.affinity == "AnyAvailable",
                "host.affinity",
                "must be DedicatedHost with Dynamic allocation",
            ),
            (
                !dedicated.id.is_empty(),
                "host.dedicatedHost.id",
                "cannot be set with Dynamic allocation",
            ),
            (
                allocation.is_some_and(|allocation| !(1..=50).contains(&allocation.tags.len())),
                "host.dedicatedHost.dynamicHostAllocation.tags",
                "must hold 1 to 50 tags",
            ),
        ],
        _ => Vec::new(),
    };
    checks
        .into_iter()
        .filter(|(faulty, ..)| *faulty)
        .map(|(_, field, message)| (field, message))
        .collect()
}
