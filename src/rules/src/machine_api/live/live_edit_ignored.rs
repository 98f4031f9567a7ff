use super::effect::Effect;
use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "live-edit-ignored",
    action: Action::Warn,
    what: "A field that is read only at launch is changed on a Machine with an instance. AWS \
        `tags` and `loadBalancers` are applied in place and pass.",
    why: "The instance stays as it is, and the spec no longer describes it.",
    remedy: "To apply it, use `machineguard replace`.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::LiveWorkerSpecEdit,
        bad: "instanceType: m5.large",
        field: "instanceType",
        good: "tags: [{name: team, value: payments}]",
    },
    check: Check::Launch(check),
};

fn check(launch: &Launch, cx: &mut Context<'_>) -> Checked {
    if super::live_edit_destroys_server::applies(cx.input.object, cx.input.cluster) {
        return Ok(());
    }
    let may_destroy = launch.account.platform == Platform::OpenStack
        && cx.input.cluster.may_have(Behaviour::OpenStackDestroysServerOnEdit);
    let caveat = if may_destroy {
        " (the release is unknown; before OpenShift 4.10 it destroys the server)"
    } else {
        ""
    };
    for edit in super::edits(launch, cx) {
        let ignored = match edit.effect {
            Effect::Ignored => true,
            Effect::Image | Effect::Size => {
                !super::control_plane_boot_edit::applies(cx)
                    && super::unconfirmed(&edit, cx).is_some()
            }
            Effect::InPlace | Effect::Locates => false,
        };
        if ignored {
            let message = format!(
                "{} has no effect on the running instance until it is replaced{caveat}",
                edit.describe()
            );
            cx.report(&edit.field, &edit.new, message);
        }
    }
    Ok(())
}
