use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-capacity-reservation-unusable",
    action: Action::Deny,
    what: "The capacity reservation does not exist, has ended, or is for another instance type \
        or zone.",
    why: "EC2 refuses the launch, and the Machine goes Failed.",
    remedy: "Use an active reservation for this type and zone.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "capacityReservationId: cr-0123456789abcdef0\ninstanceType: m5.large",
        field: "capacityReservationId",
        good: "capacityReservationId: cr-0123456789abcdef0\ninstanceType: m6i.xlarge",
    },
    check: Check::Aws(check),
};

const FIELD: &str = "capacityReservationId";

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    let id = &spec.capacity_reservation_id;
    if !super::is_reservation_id(id) {
        return Ok(());
    }
    let Some(reservation) = cx.find(FIELD, aws::CapacityReservationById(id.clone()))? else {
        cx.not_found(FIELD, "capacity reservation", id, []);
        return Ok(());
    };
    let fault = if matches!(
        reservation.state.as_str(),
        "expired" | "cancelled" | "failed" | "payment-failed"
    ) {
        format!("is {}", reservation.state)
    } else if reservation.instance_type != spec.instance_type {
        format!("is for {}, not {}", reservation.instance_type, quoted(&spec.instance_type))
    } else {
        let zones = super::resolve::zones(spec, cx)?;
        if super::resolve::lands_in(&zones, |zone| *zone == reservation.zone, cx)? {
            return Ok(());
        }
        format!("is in {}, not {}", reservation.zone, listed(zones))
    };
    cx.report(FIELD, format!("{id} {fault}"), format!("reservation {} {fault}", quoted(id)));
    Ok(())
}
