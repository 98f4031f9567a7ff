use super::lookup;
use super::spot_price_invalid::LEAST_PRICE;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-spot-price-too-low",
    action: Action::Warn,
    what: "The highest Spot price is under what the instance type now costs in the zone.",
    why: "EC2 answers SpotMaxPriceTooLow, and the Machine goes Failed. The price changes, so this \
        only warns. See DescribeSpotPriceHistory in the EC2 API Reference.",
    remedy: "Raise the price, or remove it to pay at most the on-demand price.",
    example: Example {
        bad: "spotMarketOptions: {maxPrice: '0.05'}",
        field: "spotMarketOptions.maxPrice",
        good: "spotMarketOptions: {maxPrice: '0.10'}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let (Field { path, value: written }, kind) = (&plan.spot_price, &plan.instance_type);
    let is_sent = plan.usage_class.value == aws::UsageClass::Spot && kind.is_set();
    let Some(most) = plan.spot_dollars().filter(|most| is_sent && *most >= LEAST_PRICE) else {
        return Ok(());
    };
    let prices = cx.ask(aws::SpotPricesOf(kind.value.clone()));
    let (zones, exists) = (lookup::zones(plan, cx), lookup::instance_type(plan, cx));
    // EC2 may refuse to price a type that does not exist.
    if exists == Ok(None) {
        return Ok(());
    }
    let prices = prices.map_err(|unknown| cx.leave_unchecked(path, unknown))?.unwrap_or_default();
    let (zones, price) = (zones?, |zone: &String| prices.get(zone)?.parse::<f64>().ok());
    if !lookup::lands_in(plan, &zones, |zone| price(zone).is_none_or(|now| now <= most), cx)? {
        let now = zones.iter().filter_map(|zone| Some(format!("{} in {zone}", price(zone)?)));
        let fault = format!("is under the Spot price of {}: {}", quoted(&kind.value), listed(now));
        cx.refuse(path, written, &fault);
    }
    Ok(())
}
