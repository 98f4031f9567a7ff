use machineguard_model::aws::{CapacityReservation, UsageClass};

use super::lookup;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-capacity-reservation-unusable",
    action: Action::Deny,
    what: "The capacity reservation does not exist, has ended or will never start, or is for \
        another instance type, zone, market or tenancy. One that has no capacity yet only warns. \
        So does one for another platform than the AMI's, or for another placement group.",
    why: "EC2 refuses the launch, and the Machine goes Failed. See CapacityReservation in the EC2 \
        API Reference, and \"Launch instances into an existing Capacity Reservation\" in the EC2 \
        User Guide.",
    remedy: "Use an active reservation that matches the Machine.",
    example: Example {
        bad: "capacityReservationId: cr-0123456789abcdef0\ninstanceType: m5.large",
        field: "capacityReservationId",
        good: "capacityReservationId: cr-0123456789abcdef0\ninstanceType: m6i.xlarge",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

/// The states from which a reservation never becomes active.
const FINAL_STATES: [&str; 6] =
    ["expired", "cancelled", "cancelling", "failed", "payment-failed", "unsupported"];

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path, value: id } = &plan.capacity_reservation;
    if !super::is_reservation_id(id) {
        return Ok(());
    }
    let Some(reservation) = cx.find(path, aws::CapacityReservationById(id.clone()))? else {
        cx.not_found(&plan.capacity_reservation, "capacity reservation", []);
        return Ok(());
    };
    let certain = certain_fault(&reservation, plan)
        .or_else(|| lookup::zone_fault(plan, &reservation.zone, cx));
    let is_certain = certain.is_some();
    if let Some(fault) = certain.or_else(|| likely_fault(&reservation, plan, cx)) {
        cx.report(path, format!("{id} {fault}"), format!("reservation {} {fault}", quoted(id)))
            .certain_if(is_certain);
    }
    Ok(())
}

fn certain_fault(reservation: &CapacityReservation, plan: &aws::Plan) -> Option<String> {
    let CapacityReservation { state, instance_type, kind, tenancy, .. } = reservation;
    let (wanted_type, wanted_tenancy) = (&plan.instance_type.value, plan.tenancy.value.as_str());
    if FINAL_STATES.contains(&state.as_str()) {
        return Some(format!("is {state}"));
    }
    if instance_type != wanted_type {
        return Some(format!("is for {instance_type}, not {}", quoted(wanted_type)));
    }
    match (kind.as_deref(), plan.usage_class.value, tenancy.as_deref(), wanted_tenancy) {
        (Some("capacity-block"), UsageClass::OnDemand, ..) => {
            Some("is a capacity block, but the market type is on demand".to_owned())
        }
        (Some("default"), UsageClass::CapacityBlock, ..) => {
            Some("is not a capacity block, which the launch asks for".to_owned())
        }
        (.., Some(reserved @ "default"), "dedicated") | (.., Some(reserved), "host") => {
            Some(format!("has the tenancy {reserved}, not {wanted_tenancy}"))
        }
        _ => None,
    }
}

fn likely_fault(
    reservation: &CapacityReservation,
    plan: &aws::Plan,
    cx: &mut PlanContext<'_>,
) -> Option<String> {
    let CapacityReservation { state, tenancy, platform, placement_group, .. } = reservation;
    if !matches!(state.as_str(), "active" | "") {
        return Some(format!("is {state}, and has no capacity yet"));
    }
    // A VPC can make every instance dedicated.
    if tenancy.as_deref() == Some("dedicated") && plan.tenancy.value != "dedicated" {
        return Some("has the tenancy dedicated, which the spec does not ask for".to_owned());
    }
    if let Some(group) = placement_group.as_ref().filter(|it| **it != plan.placement_group.value) {
        return Some(format!("is only for instances in the placement group {}", quoted(group)));
    }
    let (reserved, image) = (platform.as_deref()?, lookup::ami(plan, cx).ok()??);
    // With the user's own licence, it is billed as plain Linux.
    let booted =
        if image.platform == "Red Hat BYOL Linux" { "Linux/UNIX" } else { &image.platform };
    (!booted.is_empty() && booted != reserved)
        .then(|| format!("is for {reserved}, but the AMI is {booted}"))
}
