use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-market-options-conflict",
    action: Action::Deny,
    what: "`marketType`, `spotMarketOptions` and `capacityReservationId` contradict each other.",
    why: "An instance is on-demand, Spot or in a capacity block, and a Spot instance cannot use a \
        reservation. See `marketType` of AWSMachineProviderConfig in OpenShift's API reference.",
    remedy: "Keep the settings of one market.",
    example: Example {
        bad: "marketType: OnDemand\nspotMarketOptions: {}",
        field: "marketType",
        good: "marketType: Spot\nspotMarketOptions: {}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AwsSpecs(check, check_capa),
};

fn check(spec: &AwsSpec, cx: &mut Context<'_>) -> Checked {
    let is_spot = spec.spot_market_options.is_some();
    check_market(&spec.market_type, is_spot, &spec.capacity_reservation_id, cx);
    Ok(())
}

fn check_capa(CapaSpec { machine, .. }: &CapaSpec, cx: &mut Context<'_>) {
    let is_spot = machine.spot_market_options.is_some();
    check_market(&machine.market_type, is_spot, &machine.capacity_reservation_id, cx);
}

fn check_market(market: &str, spot_options: bool, reservation: &str, cx: &mut Context<'_>) {
    let reserved = !reservation.is_empty();
    let (field, message) = match (market, spot_options, reserved) {
        ("OnDemand" | "CapacityBlock", true, _) => {
            ("marketType", format!("{market} cannot have spotMarketOptions"))
        }
        ("CapacityBlock", _, false) => {
            ("marketType", "CapacityBlock needs a capacityReservationId".to_owned())
        }
        ("Spot", _, true) => ("marketType", "Spot cannot have a capacityReservationId".to_owned()),
        ("", true, true) => {
            ("capacityReservationId", "cannot be used with spotMarketOptions".to_owned())
        }
        _ => return,
    };
    cx.report(field, &message, &message);
}
