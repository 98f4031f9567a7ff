//! What is kept of an object so that links can be followed through it.

use std::sync::Arc;

use serde_json::Value;

use super::identity::{AwsIdentity, OpenStackIdentity};
use super::{Cluster, Machines, at, aws, names, openstack, read_at};
use crate::hypershift::{HostedCluster, NodePool};
use crate::metadata::{Labels, Metadata};
use crate::{Kind, ObjectName};

#[derive(Clone, Debug, PartialEq)]
pub struct Referent {
    pub name: ObjectName,
    /// By its annotation or, for a Cluster, its spec.
    pub is_paused: bool,
    pub is_deleting: bool,
    /// By its kind or its label.
    pub is_control_plane: bool,
    /// The value of [`names::CLUSTER_LABEL`].
    pub cluster_label: String,
    /// The kind of the owner that is marked as its controller, if that kind is reviewed.
    pub controller: Option<Kind>,
    pub replicas: Option<i32>,
    /// Set once a single machine has been launched.
    pub provider_id: String,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Machines(Box<Machines>),
    /// Of a machine or a template.
    AwsMachine(Arc<aws::MachineSpec>),
    OpenStackMachine(Arc<openstack::MachineSpec>),
    Cluster(Box<Cluster>),
    AwsCluster(Arc<aws::Cluster>),
    OpenStackCluster(Arc<openstack::Cluster>),
    AwsIdentity(Box<AwsIdentity>),
    OpenStackIdentity(Box<OpenStackIdentity>),
    Namespace(Labels),
    NodePool(Box<NodePool>),
    HostedCluster(Box<HostedCluster>),
    /// The Machine API's kinds, which hold their whole launch.
    Nothing,
}

impl Referent {
    /// `namespace` is for an object that names none, as manifests may.
    pub fn read(kind: Kind, raw: &Value, namespace: &str) -> Self {
        let mut metadata: Metadata = read_at(raw, "/metadata");
        if metadata.namespace.is_empty() {
            namespace.clone_into(&mut metadata.namespace);
        }
        Self::with_metadata(kind, raw, &metadata)
    }

    pub(super) fn with_metadata(kind: Kind, raw: &Value, metadata: &Metadata) -> Self {
        let mut owners = metadata.owner_references.iter();
        let is_paused_by_spec = kind == Kind::Cluster && at(raw, "/spec/paused") == true;
        // Nothing reads the annotation of a template, and a Cluster's pauses only itself.
        let heeds_annotation = !kind.is_template() && kind != Kind::Cluster;
        let is_annotated = metadata.annotations.contains_key(names::PAUSED_ANNOTATION);
        Self {
            name: ObjectName::new(kind, &metadata.namespace, &metadata.name),
            is_paused: is_paused_by_spec || (heeds_annotation && is_annotated),
            is_deleting: !metadata.deletion_timestamp.is_empty(),
            is_control_plane: kind == Kind::KubeadmControlPlane
                || metadata.labels.contains_key(names::CONTROL_PLANE_LABEL),
            cluster_label: metadata.labels.get(names::CLUSTER_LABEL).cloned().unwrap_or_default(),
            controller: owners.find(|owner| owner.controller).and_then(|it| it.known_kind()),
            replicas: read_at(raw, "/spec/replicas"),
            provider_id: read_at(raw, "/spec/providerID"),
            body: Body::read(kind, raw, metadata),
        }
    }

    pub fn kind(&self) -> Kind {
        self.name.kind
    }

    pub fn machines(&self) -> Option<&Machines> {
        match &self.body {
            Body::Machines(machines) => Some(machines),
            _ => None,
        }
    }

    /// Whether, with that many replicas, it is an earlier revision of a MachineDeployment.
    pub(crate) fn is_superseded(&self, replicas: Option<i32>) -> bool {
        self.controller == Some(Kind::MachineDeployment) && replicas == Some(0)
    }

    /// The object that has no link back to this one: a set's template, a Machine's infrastructure
    /// machine, or a Cluster's control plane.
    pub fn target(&self) -> Option<ObjectName> {
        let link = match &self.body {
            Body::Machines(machines) => &machines.infrastructure,
            Body::Cluster(cluster) => &cluster.control_plane,
            _ => return None,
        };
        link.in_namespace(&self.name.namespace)
    }
}

impl Body {
    fn read(kind: Kind, raw: &Value, metadata: &Metadata) -> Self {
        let machine = at(raw, if kind.is_template() { "/spec/template/spec" } else { "/spec" });
        match kind {
            Kind::Machine | Kind::MachineSet | Kind::ControlPlaneMachineSet => Self::Nothing,
            Kind::CapiMachine
            | Kind::CapiMachineSet
            | Kind::MachineDeployment
            | Kind::KubeadmControlPlane => Self::Machines(Machines::read(kind, raw).into()),
            Kind::AwsMachine | Kind::AwsMachineTemplate => {
                Self::AwsMachine(aws::MachineSpec::read(machine).into())
            }
            Kind::OpenStackMachine | Kind::OpenStackMachineTemplate => {
                Self::OpenStackMachine(openstack::MachineSpec::read(machine).into())
            }
            Kind::Cluster => Self::Cluster(Cluster::read(raw).into()),
            Kind::AwsCluster => Self::AwsCluster(aws::Cluster::read(raw, metadata).into()),
            Kind::OpenStackCluster => Self::OpenStackCluster(openstack::Cluster::read(raw).into()),
            Kind::AwsControllerIdentity | Kind::AwsStaticIdentity | Kind::AwsRoleIdentity => {
                Self::AwsIdentity(Box::new(read_at(raw, "/spec")))
            }
            Kind::OpenStackClusterIdentity => {
                Self::OpenStackIdentity(Box::new(read_at(raw, "/spec")))
            }
            Kind::Namespace => Self::Namespace(metadata.labels.clone()),
            Kind::NodePool => Self::NodePool(NodePool::read(raw).into()),
            Kind::HostedCluster => Self::HostedCluster(HostedCluster::read(raw).into()),
        }
    }
}
