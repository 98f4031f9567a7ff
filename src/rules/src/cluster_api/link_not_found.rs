use machineguard_model::Object;
use machineguard_model::cluster_api::{BrokenLink, LinkFault};

use crate::ObjectContext;
use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "link-not-found",
    action: Action::Warn,
    what: "An object of Cluster API or HyperShift depends on a template, cluster or identity that \
        does not exist.",
    why: "The controllers wait for it, and launch nothing meanwhile. Objects arrive in any order, \
        so this never refuses a request. The cloud is not asked until the links are whole.",
    remedy: "Create that object, or correct the link.",
    example: Example {
        scenario: Scenario::NewMachineDeployment,
        bad: "spec: {template: {spec: {infrastructureRef: {name: workers}}}}",
        field: "spec.template.spec.infrastructureRef",
        good: "spec: {template: {spec: {infrastructureRef: {name: worker}}}}",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::AnyObject(check),
};

fn check(object: &Object, cx: &mut ObjectContext<'_>) -> Checked {
    for BrokenLink { field, source, target, fault } in object.broken_links() {
        match fault {
            LinkFault::Missing => {
                let fault = cx.report(field, target, format!("{target} was not found"));
                fault.finding.source.clone_from(source);
            }
            LinkFault::Unknown(unknown) => {
                cx.leave_unchecked(field, unknown.clone());
            }
            LinkFault::Refused(_) => {}
        }
    }
    Ok(())
}
