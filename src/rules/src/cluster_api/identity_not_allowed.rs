use machineguard_model::Object;
use machineguard_model::cluster_api::{BrokenLink, LinkFault};

use crate::ObjectContext;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "identity-not-allowed",
    action: Action::Warn,
    what: "The cluster's identity, or one in its chain of roles, may not be used in the object's \
        namespace.",
    why: "The provider launches nothing until the identity allows the namespace. That is an edit \
        of another object, which may come later. machineguard does not use the identity either.",
    remedy: "Name an identity that this namespace may use, or ask its owner to allow the namespace.",
    example: Example {
        scenario: Scenario::NewMachineDeployment,
        bad: "spec: {clusterName: foreign}",
        field: "spec.clusterName",
        good: "spec: {clusterName: demo}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AnyObject(check),
};

fn check(object: &Object, cx: &mut ObjectContext<'_>) -> Checked {
    for BrokenLink { field, source, target, fault } in object.broken_links() {
        if let LinkFault::Refused(why) = fault {
            cx.report(field, target, format!("{target} {why}")).finding.source.clone_from(source);
        }
    }
    Ok(())
}
