use machineguard_model::machine_api::ProviderSpec;

use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-ami-not-found",
    action: Action::Deny,
    what: "The AMI does not exist in the region, or is not shared with the account.",
    why: "EC2 refuses the launch, and the Machine goes Failed.",
    remedy: "AMI ids differ by region; use the one that the cluster's other Machines boot from.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "ami: {id: ami-0fffffffffffffff0}",
        field: "ami.id",
        good: "ami: {id: ami-0a1b2c3d4e5f60718}",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    if super::resolve::ami(spec, cx)?.is_none() {
        let sets = cx.facts.sets(&cx.input.object.metadata.namespace);
        let in_use = sets.iter().flat_map(|set| &set.view.launches).filter_map(|launch| {
            match &launch.spec {
                ProviderSpec::Aws(sibling) => Some(sibling.ami.id.as_str()),
                ProviderSpec::OpenStack(_) => None,
            }
        });
        let recorded = already_runs_on(Effect::Image, cx);
        cx.not_found("ami.id", "AMI", &spec.ami.id, in_use).certain_if(!recorded);
    }
    Ok(())
}
