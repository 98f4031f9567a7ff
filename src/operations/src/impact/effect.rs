//! What breaks when something that an object depends on goes.

use machineguard_model::{Kind, Object};

use super::Category;
use super::reference::Fallback;

/// What an object needs its references for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    ControlPlaneTemplate,
    Master {
        has_instance: bool,
    },
    Template,
    /// Of a policy.
    Default,
    /// Any but a master.
    Machine {
        has_instance: bool,
    },
}

impl Role {
    pub(super) fn of(object: &Object) -> Self {
        let has_instance = object.has_instance();
        match object.kind {
            Kind::ControlPlaneMachineSet => Self::ControlPlaneTemplate,
            kind if kind.is_set() || kind.is_template() => Self::Template,
            _ if object.is_control_plane() => Self::Master { has_instance },
            _ => Self::Machine { has_instance },
        }
    }

    fn has_instance(self) -> bool {
        matches!(self, Self::Master { has_instance: true } | Self::Machine { has_instance: true })
    }
}

pub(super) fn of_losing(category: Category, role: Role, fallback: Fallback) -> &'static str {
    match (category, role, fallback) {
        (Category::Subnet | Category::Network | Category::SecurityGroup, ..)
            if role.has_instance() =>
        {
            "its instance uses it, so the cloud refuses the deletion"
        }
        (Category::Zone, ..) if role.has_instance() => "it loses its instance or a volume",
        (.., Fallback::OtherMatches) => {
            "a new instance launches with only what else the spec matches"
        }
        (.., Fallback::Recreated) => {
            "the provider makes a new group of that name, without the members and policy of this one"
        }
        (_, Role::Master { has_instance: false } | Role::Machine { has_instance: false }, _) => {
            "it cannot launch"
        }
        (_, Role::Master { .. }, _) => {
            "this control-plane Machine runs on, but cannot be recreated from its spec"
        }
        (_, Role::Machine { .. }, _) => "it runs on, but cannot be recreated from its spec",
        (_, Role::Template, _) => "it cannot scale up or replace a Machine",
        (_, Role::ControlPlaneTemplate, _) => "it cannot replace a control-plane Machine",
        (_, Role::Default, _) => "a new worker that takes this default cannot launch",
    }
}
