use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "cluster-label-empty",
    action: Action::Deny,
    what: "The cluster label is present but empty.",
    why: "The machine controller refuses such a Machine for ever, even its deletion.",
    remedy: "Set it to the cluster's infra ID, or leave it out.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewMachine,
        bad: "metadata: {labels: {machine.openshift.io/cluster-api-cluster: ''}}",
        field: "metadata.labels[machine.openshift.io/cluster-api-cluster]",
        good: "metadata: {labels: {machine.openshift.io/cluster-api-cluster: demo-x7k2p}}",
    },
    check: Check::Object(check),
};

fn check(object: &Object, cx: &mut Context<'_>) -> Checked {
    if object.cluster_label() == Some("") {
        cx.report(&super::cluster_label_field(object), "", "is empty");
    }
    Ok(())
}
