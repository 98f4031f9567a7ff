use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-spot-price-invalid",
    action: Action::Deny,
    what: "The highest Spot price is under 0.001. One that is not a decimal number only warns.",
    why: "The provider passes the text on, and EC2 refuses the launch. AWS documents the least \
        price, but not how a price is written. See SpotMarketOptions in the EC2 API Reference.",
    remedy: "Give US dollars per hour, such as \"0.40\", or remove the price.",
    example: Example {
        bad: "spotMarketOptions: {maxPrice: '0.0005'}",
        field: "spotMarketOptions.maxPrice",
        good: "spotMarketOptions: {maxPrice: '0.40'}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

pub(super) const LEAST_PRICE: f64 = 0.001;

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    let Field { path, value: text } = &plan.spot_price;
    match plan.spot_dollars() {
        Some(price) if price < LEAST_PRICE => {
            cx.refuse(path, text, &format!("is under EC2's least price of {LEAST_PRICE}"));
        }
        None if !text.is_empty() => {
            cx.refuse(path, text, "is not a decimal number").certain_if(false);
        }
        _ => {}
    }
    Ok(())
}
