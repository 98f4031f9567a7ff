use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "cluster-label-changed",
    action: Action::Deny,
    what: "A Machine's cluster label is changed or removed. Correcting it to this cluster's \
        name passes while there is no instance.",
    why: "The provider finds the instance by tags made from this label, and the MachineSet \
        finds the Machine by it.",
    remedy: "Keep the label, and replace the Machine instead.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::LiveMachineEdit,
        bad: "metadata: {labels: {machine.openshift.io/cluster-api-cluster: null}}",
        field: "metadata.labels[machine.openshift.io/cluster-api-cluster]",
        good: "metadata: {labels: {team: payments}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    let Some(old) = cx.input.old().filter(|old| old.kind == Kind::Machine) else {
        return Ok(());
    };
    let (before, after) =
        (old.cluster_label().unwrap_or_default(), object.cluster_label().unwrap_or_default());
    let corrected = !old.has_instance() && cx.input.cluster.infra_id.as_deref() == Some(after);
    if !before.is_empty() && before != after && !corrected {
        let message = format!("may not change from {} to {}", quoted(before), quoted(after));
        cx.report(&super::cluster_label_field(object), after, message);
    }
    Ok(())
}
