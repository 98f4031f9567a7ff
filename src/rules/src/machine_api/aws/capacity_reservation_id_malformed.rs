use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-capacity-reservation-id-malformed",
    action: Action::Deny,
    what: "`capacityReservationId` is not `cr-` and 17 hexadecimal digits.",
    why: "The stock webhook and EC2 refuse it. See `capacityReservationId` of \
        AWSMachineProviderConfig in OpenShift's API reference.",
    remedy: "Copy the id from EC2.",
    example: Example {
        bad: "capacityReservationId: cr-0123",
        field: "capacityReservationId",
        good: "capacityReservationId: cr-0123456789abcdef0",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpecs(check, check_capa),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    check_id(&spec.capacity_reservation_id, cx);
    Ok(())
}

fn check_capa(spec: &CapaSpec, cx: &mut Context<'_>) {
    check_id(&spec.machine.capacity_reservation_id, cx);
}

fn check_id(id: &str, cx: &mut Context<'_>) {
    if !id.is_empty() && !crate::aws::is_reservation_id(id) {
        cx.refuse("capacityReservationId", id, "is not cr- and 17 hexadecimal digits");
    }
}
