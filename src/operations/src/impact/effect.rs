//! What breaks when something that an object depends on goes.

use machineguard_model::cluster_api::Idle;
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
    /// A machine of Cluster API that has its instance. Its set replaces it, even a master.
    Launched {
        is_control_plane: bool,
    },
    /// An AWSMachineTemplate or OpenStackMachineTemplate that sets use.
    SharedTemplate,
    Paused,
    /// A MachineDeployment's earlier MachineSet.
    OldRevision,
    UnusedTemplate,
    ClassTemplate,
}

impl Role {
    pub(super) fn of(object: &Object) -> Self {
        let (has_instance, is_control_plane) = (object.has_instance(), object.is_control_plane());
        match (object.kind, object.cluster_api().and(object.idle())) {
            (_, Some(Idle::Launched)) => Self::Launched { is_control_plane },
            (_, Some(Idle::Paused)) if has_instance => Self::Launched { is_control_plane },
            (_, Some(Idle::Paused)) => Self::Paused,
            (_, Some(Idle::Superseded)) => Self::OldRevision,
            (_, Some(Idle::Unused)) => Self::UnusedTemplate,
            (_, Some(Idle::Placeholder)) => Self::ClassTemplate,
            (Kind::ControlPlaneMachineSet | Kind::KubeadmControlPlane, _) => {
                Self::ControlPlaneTemplate
            }
            (kind, _) if kind.is_template() => Self::SharedTemplate,
            (kind, _) if kind.is_set() => Self::Template,
            _ if is_control_plane => Self::Master { has_instance },
            _ => Self::Machine { has_instance },
        }
    }

    fn has_instance(self) -> bool {
        matches!(
            self,
            Self::Master { has_instance: true }
                | Self::Machine { has_instance: true }
                | Self::Launched { .. }
        )
    }

    pub(crate) fn is_control_plane(self) -> bool {
        matches!(
            self,
            Self::Master { .. }
                | Self::ControlPlaneTemplate
                | Self::Launched { is_control_plane: true }
        )
    }

    /// Whether anything will be launched from its spec. A running worker is replaced from its set.
    pub(crate) fn launches(self) -> bool {
        matches!(
            self,
            Self::ControlPlaneTemplate
                | Self::Master { .. }
                | Self::Template
                | Self::Default
                | Self::Machine { has_instance: false }
                | Self::SharedTemplate
        )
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
        (_, Role::Launched { is_control_plane: true }, _) => {
            "this control-plane Machine runs on, and is never launched again"
        }
        (_, Role::Launched { .. }, _) => "it runs on, and is never launched again",
        (.., Fallback::OlderImage) => {
            "a new instance launches from an older AMI that the look-up also matches"
        }
        (.., Fallback::NewerImage) => {
            "the look-up still takes a newer AMI, but cannot fall back to this one"
        }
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
        (_, Role::SharedTemplate, _) => "what uses it cannot scale up or replace a Machine",
        (_, Role::Paused, _) => "it is paused, and cannot launch a Machine once it is resumed",
        (_, Role::OldRevision, _) => "its MachineDeployment cannot roll back to this revision",
        (_, Role::UnusedTemplate, _) => "nothing launches from it now, and nothing could",
        (_, Role::ClassTemplate, _) => {
            "a Cluster of its ClusterClass cannot launch, unless a patch replaces this value"
        }
        (_, Role::Default, _) => "a new worker that takes this default cannot launch",
    }
}
