use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "control-plane-boot-edit",
    action: Action::Deny,
    what: "The image, root volume source, flavor, AMI or instance type of a control-plane \
        Machine with an instance is changed.",
    why: "These act only at boot. Current providers ignore the edit, so the spec no longer \
        describes the instance; older ones destroy the instance and create none. The edit \
        passes if the cloud confirms that the instance already has the new value, as after a \
        manual resize.",
    remedy: "Replace the Machine instead: the denial ends with the `machineguard replace` \
        command that does so. To force the edit, set the annotation \
        machineguard.io/allow-live-edit=true.",
    example: Example {
        platform: Platform::OpenStack,
        scenario: Scenario::LiveMasterSpecEdit,
        bad: "image: rhcos-4.19",
        field: "image",
        good: "serverGroupName: demo-x7k2p-master",
    },
    check: Check::Launch(check),
};

/// Whether boot edits of this Machine are this rule's, not those of `live-edit-ignored`.
pub(super) fn applies(cx: &Context<'_>) -> bool {
    // The stored labels count too, or the same edit could switch the guard off.
    let control_plane =
        cx.input.object.is_control_plane() || cx.input.old().is_some_and(Object::is_control_plane);
    control_plane && !super::is_overridden(cx)
}

fn check(launch: &Launch, cx: &mut Context<'_>) -> Checked {
    let edits = super::edits(launch, cx);
    for edit in edits.iter().filter(|edit| edit.effect.acts_at_boot()) {
        if applies(cx)
            && let Some(caveat) = super::unconfirmed(edit, cx)
        {
            let message = format!(
                "{} cannot take effect on a running control-plane instance, and some providers destroy it{caveat}",
                edit.describe()
            );
            let remedy = super::command::remedy(cx.input.object, &edits);
            cx.report(&edit.field, &edit.new, message).remedy(remedy);
        }
    }
    Ok(())
}
