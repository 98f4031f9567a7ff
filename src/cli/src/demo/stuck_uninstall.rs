//! The instance that nothing tracked, and the security group that it held.

use machineguard_model::resource::ResourceKind::{Instance, Interface, SecurityGroup};
use machineguard_model::resource::{Ownership, Resource};
use machineguard_operations::leaks::Claims;
use machineguard_operations::teardown::Plan;

use super::INFRA_ID;
use super::screen::Screen;

pub fn tell(screen: &mut Screen) {
    let plan = Plan::new(&leftovers().into_iter().collect(), &Claims::default());

    screen.heading("3. An uninstall hangs on a security group");
    screen.text(
        "An uninstall retried DeleteSecurityGroup for ever, and AWS said only DependencyViolation. \
         `machineguard teardown` names what holds the group, and the order that frees it:",
    );
    screen.result(&plan.groups.iter().map(ToString::to_string).collect::<String>());
    let steps = plan.steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}\n"));
    screen.result(&steps.collect::<String>());
}

/// What a listing of the account gives. An inventory records no interfaces.
fn leftovers() -> [Resource; 3] {
    let owned = |kind, id: &str, role: &str| Resource {
        ownership: Ownership::Owned(format!("tag kubernetes.io/cluster/{INFRA_ID}=owned")),
        ..Resource::new(kind, id.to_owned(), format!("{INFRA_ID}-{role}"))
    };
    let group = owned(SecurityGroup, "sg-0aa11bb22cc33dd44", "node");
    let instance = owned(Instance, "i-0c41f7d2b9e85a306", "worker-b");
    let interface = Resource {
        attached_to: Some(instance.id.clone()),
        groups: vec![group.id.clone()],
        ..Resource::new(Interface, "eni-07be52c9d1a3f8e64".to_owned(), String::new())
    };
    [group, instance, interface]
}
