use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-enum-value-invalid",
    action: Action::Deny,
    what: "A field with a fixed set of values has another. Letter case matters.",
    why: "The stock webhook refuses it. The values are those of AWSMachineProviderConfig in \
        OpenShift's API reference.",
    remedy: "Use one of the listed values.",
    example: Example {
        bad: "metadataServiceOptions: {authentication: required}",
        field: "metadataServiceOptions.authentication",
        good: "metadataServiceOptions: {authentication: Required}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpec(check),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    cx.require_one_of("marketType", &spec.market_type, &spec::MARKET_TYPES);
    cx.require_one_of("networkInterfaceType", &spec.network_interface_type, &spec::INTERFACE_TYPES);
    cx.require_one_of(
        "metadataServiceOptions.authentication",
        &spec.metadata_service_options.authentication,
        &spec::METADATA_AUTHENTICATIONS,
    );
    cx.require_one_of("placement.tenancy", &spec.placement.tenancy, &spec::TENANCIES);
    if let Some(policy) =
        spec.cpu_options.as_ref().and_then(|options| options.confidential_compute.as_ref())
    {
        cx.require_one_of(
            "cpuOptions.confidentialCompute",
            policy,
            &["Disabled", "AMDEncryptedVirtualizationNestedPaging"],
        );
    }
    if let Some(host) = &spec.placement.host {
        cx.require_one_of("placement.host.affinity", &host.affinity, &spec::HOST_AFFINITIES);
        if let Some(dedicated) = &host.dedicated_host {
            cx.require_one_of(
                "placement.host.dedicatedHost.allocationStrategy",
                &dedicated.allocation_strategy,
                &["UserProvided", "Dynamic"],
            );
        }
    }
    Ok(())
}
