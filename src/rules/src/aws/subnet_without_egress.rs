use machineguard_model::aws::{RouteTable, Subnet};

use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-subnet-without-egress",
    action: Action::Warn,
    what: "The subnet's default route leads to an internet or carrier gateway, but the instance \
        gets no public address. Or the target of that route is gone.",
    why: "The instance launches, cannot pull its images, and never joins. A cluster may have a \
        proxy or a mirror instead, so this only warns, and a subnet with no default route passes. \
        See DescribeRouteTables in the EC2 API Reference, and \"Enable internet access for a VPC \
        using an internet gateway\" in the VPC User Guide.",
    remedy: "Use a subnet that routes through a NAT gateway, or ask for a public address.",
    example: Example {
        bad: "subnet: {id: subnet-0dd44ee55ff66aa77}",
        field: "subnet",
        good: "subnet: {id: subnet-0dd44ee55ff66aa77}\npublicIp: true",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    if !plan.subnet.is_set() {
        return Ok(());
    }
    let path = &plan.subnet.path;
    let (tables, subnets) = (cx.need(path, aws::RouteTables), lookup::subnets(plan, cx));
    let tables = tables?;
    // The provider may take any subnet that matches.
    for subnet in subnets?.iter() {
        let Some(table) = table_of(subnet, &tables) else { continue };
        let route = format_args!("the default route of {} in {}", subnet.id, table.id);
        let target = &table.default_route;
        if table.blackhole {
            let message =
                format!("{route} is a blackhole, as its target {} is gone", quoted(target));
            cx.report(path, &subnet.id, message)
                .remedy("Give the route a target that exists, or use another subnet.");
        } else if lacks_public_address(plan, subnet, target, cx) == Ok(true) {
            let message =
                format!("{route} leads to {target}, but the instance gets no public address");
            cx.report(path, &subnet.id, message);
        }
    }
    Ok(())
}

/// An account need not see the table of a subnet that is shared with it.
fn table_of<'a>(subnet: &Subnet, tables: &'a [RouteTable]) -> Option<&'a RouteTable> {
    let own = tables.iter().find(|table| table.subnets.contains(&subnet.id));
    own.or_else(|| tables.iter().find(|table| table.main && table.vpc == subnet.vpc))
}

/// Whether the route's `target` needs one, and the instance gets none.
fn lacks_public_address(
    plan: &aws::Plan,
    subnet: &Subnet,
    target: &str,
    cx: &mut PlanContext<'_>,
) -> Checked<bool> {
    Ok(match target.split_once('-') {
        Some(("igw", _)) => {
            let gets_one = plan.public_ip.or(subnet.map_public_ip_on_launch);
            let subject = format!("whether {} gives public addresses", subnet.id);
            !lookup::recorded(gets_one, &plan.subnet.path, &subject, cx)?
        }
        // Only the launch can ask for a carrier address.
        Some(("cagw", _)) => plan.public_ip != Some(true),
        _ => false,
    })
}
