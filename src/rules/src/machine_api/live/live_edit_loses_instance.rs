use super::effect::Effect;
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "live-edit-loses-instance",
    action: Action::Deny,
    what: "The region, credentials or cloud name of a Machine with an instance is changed, and \
        the cloud does not confirm that the instance is still found.",
    why: "The provider looks the instance up with these. If it finds none, the Machine goes \
        Failed for good, and deleting it leaks the instance.",
    remedy: "Keep the value, or rotate credentials inside the Secret. To force the edit, set \
        the annotation machineguard.io/allow-live-edit=true.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::LiveWorkerSpecEdit,
        bad: "placement: {region: eu-west-1, availabilityZone: eu-west-1a}",
        field: "placement.region",
        good: "loadBalancers: [{name: demo-x7k2p-int, type: network}]",
    },
    check: Check::Launch(check),
};

fn check(launch: &Launch, cx: &mut Context<'_>) -> Checked {
    for edit in super::edits(launch, cx).iter().filter(|edit| edit.effect == Effect::Locates) {
        if let Some(caveat) = super::unconfirmed(edit, cx) {
            let overridden = super::is_overridden(cx);
            let message = format!(
                "{} would keep the provider from finding and deleting the instance{caveat}",
                edit.describe()
            );
            cx.report(&edit.field, &edit.new, message).certain_if(!overridden);
        }
    }
    Ok(())
}
