use machineguard_model::aws::{InstanceType, UsageClass};

use super::lookup;
use crate::Undecided::Unresolved;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-instance-feature-unsupported",
    action: Action::Deny,
    what: "The instance type does not support AMD SEV-SNP, dedicated hosts, or the market that the \
        spec asks for: Spot or on demand. Or SEV-SNP is asked for with an AMI \
        that boots only by BIOS.",
    why: "EC2 refuses the launch, and the Machine goes Failed. See DescribeInstanceTypes in the \
        EC2 API Reference, and \"AMD SEV-SNP for Amazon EC2 instances\" in the EC2 User Guide.",
    remedy: "Use an instance type that supports it, or remove the setting.",
    example: Example {
        bad: "cpuOptions: {confidentialCompute: AMDEncryptedVirtualizationNestedPaging}",
        field: "cpuOptions.confidentialCompute",
        good: "cpuOptions: {confidentialCompute: AMDEncryptedVirtualizationNestedPaging}\n\
            instanceType: m6a.large",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path: market_path, value: market } = &plan.usage_class;
    let (sev_snp, tenancy) = (&plan.uses_sev_snp, &plan.tenancy);
    let has_features = sev_snp.value || tenancy.value == "host" || *market == UsageClass::Spot;
    let kind = if has_features {
        lookup::instance_type(plan, cx)?
    } else {
        // Other rules say when the type is unknown.
        let name = plan.instance_type.is_set().then(|| plan.instance_type.value.clone());
        name.and_then(|name| cx.ask(aws::InstanceTypeNamed(name)).ok().flatten())
    };
    let kind = kind.ok_or(Unresolved)?;

    let sold = kind.usage_classes.as_ref().map(|all| all.iter().any(|it| it == market.as_str()));
    match market {
        // A reservation shows for itself which type it is for.
        UsageClass::CapacityBlock => {}
        UsageClass::OnDemand if sold.is_none() || plan.capacity_reservation.is_set() => {}
        _ if sold == Some(true) => {}
        _ => require(&kind, sold, market_path, &format!("the market {}", market.as_str()), cx),
    }
    if tenancy.value == "host" {
        require(&kind, kind.dedicated_hosts_supported, &tenancy.path, "dedicated hosts", cx);
    }
    if sev_snp.value {
        require(&kind, kind.sev_snp_supported, &sev_snp.path, "AMD SEV-SNP", cx);
        if let Some(image) = lookup::ami(plan, cx)?.filter(|it| it.boot_mode == "legacy-bios") {
            let message = format!("needs UEFI, but AMI {} boots only by BIOS", quoted(&image.id));
            cx.report(&sev_snp.path, &image.id, message).remedy("Use an AMI that boots by UEFI.");
        }
    }
    Ok(())
}

fn require(
    kind: &InstanceType,
    is_supported: Option<bool>,
    path: &str,
    feature: &str,
    cx: &mut PlanContext<'_>,
) {
    let subject = format!("whether {} supports {feature}", quoted(&kind.name));
    if lookup::recorded(is_supported, path, &subject, cx) == Ok(false) {
        cx.refuse(path, &kind.name, &format!("does not support {feature}"));
    }
}
