use super::resolve;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-subnet-not-found",
    action: Action::Deny,
    what: "`subnet.id` does not exist, or `subnet.filters` match no subnet in the zone.",
    why: "The provider fails the Machine.",
    remedy: "Name a subnet of the cluster in that zone.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "placement: {availabilityZone: us-east-1b}",
        field: "subnet",
        good: "placement: {availabilityZone: us-east-1b}\nsubnet: {filters: [{name: 'tag:Name', values: ['demo-x7k2p-subnet-private-*']}]}",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    if !resolve::subnets(spec, cx)?.is_empty() {
        return Ok(());
    }
    if !spec.subnet.id.is_empty() {
        cx.not_found("subnet.id", "subnet", &spec.subnet.id, []);
        return Ok(());
    }
    // A zone that does not exist has a rule of its own.
    if !spec.placement.availability_zone.is_empty() {
        resolve::zones(spec, cx)?;
    }
    let elsewhere = cx.hint(aws::Subnets(spec.subnet.filters.clone()));
    let hint = match elsewhere.as_slice() {
        [] => String::new(),
        subnets => format!(
            "; the filters alone match {}",
            listed(subnets.iter().map(|subnet| format!("{} in {}", subnet.id, subnet.zone)))
        ),
    };
    let wanted = resolve::describe(&spec.subnet_filters());
    let message = format!("no subnet in {} matches {wanted}{hint}", cx.place());
    cx.report("subnet", wanted, message);
    Ok(())
}
