use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-load-balancer-not-found",
    action: Action::Deny,
    what: "No load balancer has that name and type.",
    why: "The provider launches the instance, fails to register it, and never gives the Machine \
        its addresses, so the Node cannot join.",
    remedy: "Correct the name or the type, or remove the entry.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "loadBalancers: [{name: demo-x7k2p-int, type: classic}]",
        field: "loadBalancers[0].name",
        good: "loadBalancers: [{name: demo-x7k2p-int, type: network}]",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    for (index, wanted) in spec.load_balancers.iter().enumerate() {
        // The provider skips any other type.
        if !matches!(wanted.kind.as_str(), "classic" | "network") {
            continue;
        }
        let existing = cx.need("loadBalancers", aws::LoadBalancers)?;
        let of_kind = existing.iter().filter(|balancer| balancer.kind == wanted.kind);
        let names = of_kind.map(|balancer| balancer.name.as_str());
        // AWS does not say whether letter case matters.
        if !names.clone().any(|name| name.eq_ignore_ascii_case(&wanted.name)) {
            let field = format!("loadBalancers[{index}].name");
            cx.not_found(&field, &format!("{} load balancer", wanted.kind), &wanted.name, names);
        }
    }
    Ok(())
}
