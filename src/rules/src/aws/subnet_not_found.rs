use machineguard_model::aws::NoSubnet;

use super::lookup;
use crate::Undecided::Unresolved;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-subnet-not-found",
    action: Action::Deny,
    what: "The subnet does not exist, or the filters match none in the zone. Under Cluster API, \
        also: the provider drops every match, or the cluster lists no subnet that suits.",
    why: "The provider fails the Machine. See DescribeSubnets in the EC2 API Reference.",
    remedy: "Name a subnet of the cluster in that zone.",
    example: Example {
        bad: "placement: {availabilityZone: us-east-1b}",
        field: "subnet",
        good: "placement: {availabilityZone: us-east-1b}\nsubnet: {filters: [{name: 'tag:Name', values: ['demo-x7k2p-subnet-private-*']}]}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    match &plan.subnet_terms.lack {
        Some(NoSubnet::Unknowable(why)) => {
            return Err(cx.leave_unchecked(&plan.subnet.path, why.clone()));
        }
        Some(NoSubnet::Fails(fault)) => {
            // A zone that does not exist has a rule of its own.
            if !plan.uses_zone() || lookup::zones(plan, cx) != Err(Unresolved) {
                cx.report(&fault.path, format!("none in {}", plan.zone.value), &fault.value);
            }
            return Ok(());
        }
        None if lookup::subnets(plan, cx)?.is_empty() => {}
        None if plan.subnet_terms.awaits_public => {
            return Err(cx.leave_unchecked(&plan.subnet.path, not_provisioned()));
        }
        None => return Ok(()),
    }
    let dropped = cx.need(&plan.subnet.path, aws::Subnets(plan.subnet_filters()))?;
    let is_by_id_alone = !plan.subnet_terms.sifts_matches || plan.subnet.filters.value.is_empty();
    if plan.subnet.id.is_set() && is_by_id_alone && dropped.is_empty() {
        cx.not_found(&plan.subnet.id, "subnet", []);
        return Ok(());
    }
    if plan.uses_zone() {
        lookup::zones(plan, cx)?;
    }
    let reason = |it: &aws::Subnet| Some(format!("{} {}", it.id, plan.objection_to(it)?));
    let reasons = Vec::from_iter(dropped.iter().take(3).filter_map(reason)).join("; ");
    if !reasons.is_empty() {
        let message = format!("the provider takes no subnet that matches: {reasons}");
        let fault = cx.report(&plan.subnet.path, reasons, message);
        if plan.subnet_terms.public.is_some() {
            fault.remedy("Name a public subnet in that zone, or ask for no public address.");
        }
        return Ok(());
    }
    let elsewhere = cx.hint(aws::Subnets(plan.subnet.filters.value.clone()));
    let hint = match elsewhere.as_slice() {
        [] => String::new(),
        subnets => format!(
            "; the filters alone match {}",
            listed(subnets.iter().map(|subnet| format!("{} in {}", subnet.id, subnet.zone)))
        ),
    };
    let wanted = lookup::describe(&plan.subnet_filters());
    let message = format!("no subnet in {} matches {wanted}{hint}", cx.place());
    cx.report(&plan.subnet.path, wanted, message);
    Ok(())
}
