use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "cluster-label-foreign",
    action: Action::Warn,
    what: "The cluster label is not this cluster's infra ID.",
    why: "The instance is tagged as another cluster's: this cluster's uninstall leaves it, and \
        the other's may delete it.",
    remedy: "Use this cluster's infra ID, in the selector too.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachine,
        bad: "metadata: {labels: {machine.openshift.io/cluster-api-cluster: other-abcde}}",
        field: "metadata.labels[machine.openshift.io/cluster-api-cluster]",
        good: "metadata: {labels: {machine.openshift.io/cluster-api-cluster: demo-x7k2p}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    if let (Some(label), Some(id)) = (object.cluster_label(), &cx.input.cluster.infra_id)
        && !label.is_empty()
        && label != id
    {
        let message = format!("is {}, but this cluster is {}", quoted(label), quoted(id));
        cx.report(&super::cluster_label_field(object), label, message);
    }
    Ok(())
}
