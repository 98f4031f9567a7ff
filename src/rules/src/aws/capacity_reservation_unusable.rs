use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-capacity-reservation-unusable",
    action: Action::Deny,
    what: "The capacity reservation does not exist, has ended, or is for another instance type \
        or zone.",
    why: "EC2 refuses the launch, and the Machine goes Failed.",
    remedy: "Use an active reservation for this type and zone.",
    example: Example {
        bad: "capacityReservationId: cr-0123456789abcdef0\ninstanceType: m5.large",
        field: "capacityReservationId",
        good: "capacityReservationId: cr-0123456789abcdef0\ninstanceType: m6i.xlarge",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path, value: id } = &plan.capacity_reservation;
    if !super::is_reservation_id(id) {
        return Ok(());
    }
    let Some(reservation) = cx.find(path, aws::CapacityReservationById(id.clone()))? else {
        cx.not_found(&plan.capacity_reservation, "capacity reservation", []);
        return Ok(());
    };
    let fault = if matches!(
        reservation.state.as_str(),
        "expired" | "cancelled" | "failed" | "payment-failed"
    ) {
        format!("is {}", reservation.state)
    } else if reservation.instance_type != plan.instance_type.value {
        format!("is for {}, not {}", reservation.instance_type, quoted(&plan.instance_type.value))
    } else {
        let zones = super::lookup::zones(plan, cx)?;
        if super::lookup::lands_in(plan, &zones, |zone| *zone == reservation.zone, cx)? {
            return Ok(());
        }
        format!("is in {}, not {}", reservation.zone, listed(zones))
    };
    cx.report(path, format!("{id} {fault}"), format!("reservation {} {fault}", quoted(id)));
    Ok(())
}
