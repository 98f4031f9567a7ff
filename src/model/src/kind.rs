//! The kinds that machineguard reviews, and those that they link to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{Platform, names};

/// A group of kinds that describe machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Read from policies, and written in reports.
#[derive(Serialize, Deserialize, JsonSchema, IntoStaticStr)]
pub enum Family {
    #[serde(rename = "MachineAPI")]
    #[strum(serialize = "MachineAPI")]
    MachineApi,
    #[serde(rename = "ClusterAPI")]
    #[strum(serialize = "ClusterAPI")]
    ClusterApi,
    HyperShift,
}

impl Family {
    pub const ALL: [Self; 3] = [Self::MachineApi, Self::ClusterApi, Self::HyperShift];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Those that are reviewed, and those that are only read.
    pub fn kinds(self) -> impl Iterator<Item = Kind> + Clone {
        Kind::VARIANTS.iter().copied().filter(move |kind| kind.family() == self)
    }
}

/// Written as its plain name, which two families may share.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, IntoStaticStr, VariantArray,
)]
#[serde(into = "&'static str")]
pub enum Kind {
    Machine,
    MachineSet,
    ControlPlaneMachineSet,
    #[strum(serialize = "Machine")]
    CapiMachine,
    #[strum(serialize = "MachineSet")]
    CapiMachineSet,
    MachineDeployment,
    KubeadmControlPlane,
    #[strum(serialize = "AWSMachine")]
    AwsMachine,
    #[strum(serialize = "AWSMachineTemplate")]
    AwsMachineTemplate,
    OpenStackMachine,
    OpenStackMachineTemplate,
    NodePool,
    // The rest are only read.
    Cluster,
    #[strum(serialize = "AWSCluster")]
    AwsCluster,
    #[strum(serialize = "AWSClusterControllerIdentity")]
    AwsControllerIdentity,
    #[strum(serialize = "AWSClusterStaticIdentity")]
    AwsStaticIdentity,
    #[strum(serialize = "AWSClusterRoleIdentity")]
    AwsRoleIdentity,
    OpenStackCluster,
    OpenStackClusterIdentity,
    /// For its labels, by which identities choose who may use them.
    Namespace,
    HostedCluster,
}

impl Kind {
    pub const MACHINE_API: [Self; 3] =
        [Self::Machine, Self::MachineSet, Self::ControlPlaneMachineSet];

    pub fn reviewed() -> impl Iterator<Item = Self> + Clone {
        Self::VARIANTS.iter().copied().filter(|kind| kind.is_reviewed())
    }

    pub fn is_reviewed(self) -> bool {
        self < Self::Cluster
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// A kind that is reviewed. Other groups have kinds of the same names.
    pub fn of(group: &str, name: &str) -> Option<Self> {
        Self::reviewed_or_read(group, name).filter(|kind| kind.is_reviewed())
    }

    pub fn reviewed_or_read(group: &str, name: &str) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|kind| kind.as_str() == name && kind.group() == group)
    }

    pub fn family(self) -> Family {
        match self {
            Self::Machine | Self::MachineSet | Self::ControlPlaneMachineSet => Family::MachineApi,
            Self::NodePool | Self::HostedCluster => Family::HyperShift,
            _ => Family::ClusterApi,
        }
    }

    /// Of a kind that belongs to one of Cluster API's providers.
    pub fn platform(self) -> Option<Platform> {
        match self {
            Self::AwsMachine
            | Self::AwsMachineTemplate
            | Self::AwsCluster
            | Self::AwsControllerIdentity
            | Self::AwsStaticIdentity
            | Self::AwsRoleIdentity => Some(Platform::Aws),
            Self::OpenStackMachine
            | Self::OpenStackMachineTemplate
            | Self::OpenStackCluster
            | Self::OpenStackClusterIdentity => Some(Platform::OpenStack),
            _ => None,
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Machine | Self::MachineSet | Self::ControlPlaneMachineSet => names::API_GROUP,
            Self::CapiMachine | Self::CapiMachineSet | Self::MachineDeployment | Self::Cluster => {
                "cluster.x-k8s.io"
            }
            Self::KubeadmControlPlane => "controlplane.cluster.x-k8s.io",
            Self::NodePool | Self::HostedCluster => "hypershift.openshift.io",
            Self::Namespace => "",
            _ => "infrastructure.cluster.x-k8s.io",
        }
    }

    /// Those that machineguard reads, the newest first.
    pub fn versions(self) -> &'static [&'static str] {
        match self {
            Self::ControlPlaneMachineSet | Self::Namespace => &["v1"],
            Self::Machine | Self::MachineSet | Self::NodePool | Self::HostedCluster => &["v1beta1"],
            Self::OpenStackClusterIdentity => &["v1alpha1"],
            _ if self.platform() == Some(Platform::Aws) => &["v1beta2"],
            _ => &["v1beta2", "v1beta1"],
        }
    }

    /// The newest. A cluster may serve only an older one.
    pub fn version(self) -> &'static str {
        self.versions().first().copied().unwrap_or_default()
    }

    pub fn api_version(self) -> String {
        format!("{}/{}", self.group(), self.version())
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Machine | Self::CapiMachine => "machines",
            Self::MachineSet | Self::CapiMachineSet => "machinesets",
            Self::ControlPlaneMachineSet => "controlplanemachinesets",
            Self::MachineDeployment => "machinedeployments",
            Self::KubeadmControlPlane => "kubeadmcontrolplanes",
            Self::AwsMachine => "awsmachines",
            Self::AwsMachineTemplate => "awsmachinetemplates",
            Self::OpenStackMachine => "openstackmachines",
            Self::OpenStackMachineTemplate => "openstackmachinetemplates",
            Self::NodePool => "nodepools",
            Self::Cluster => "clusters",
            Self::AwsCluster => "awsclusters",
            Self::AwsControllerIdentity => "awsclustercontrolleridentities",
            Self::AwsStaticIdentity => "awsclusterstaticidentities",
            Self::AwsRoleIdentity => "awsclusterroleidentities",
            Self::OpenStackCluster => "openstackclusters",
            Self::OpenStackClusterIdentity => "openstackclusteridentities",
            Self::Namespace => "namespaces",
            Self::HostedCluster => "hostedclusters",
        }
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(
            self,
            Self::AwsControllerIdentity
                | Self::AwsStaticIdentity
                | Self::AwsRoleIdentity
                | Self::OpenStackClusterIdentity
                | Self::Namespace
        )
    }

    /// Whether it has replicas, and a scale subresource.
    pub fn is_set(self) -> bool {
        matches!(
            self,
            Self::MachineSet
                | Self::ControlPlaneMachineSet
                | Self::CapiMachineSet
                | Self::MachineDeployment
                | Self::KubeadmControlPlane
                | Self::NodePool
        )
    }

    pub fn is_template(self) -> bool {
        matches!(self, Self::AwsMachineTemplate | Self::OpenStackMachineTemplate)
    }

    /// The kinds that link to one of this kind, which has no link back to them.
    pub fn user_kinds(self) -> &'static [Self] {
        match self {
            Self::AwsMachineTemplate | Self::OpenStackMachineTemplate => {
                &[Self::MachineDeployment, Self::KubeadmControlPlane, Self::CapiMachineSet]
            }
            Self::AwsMachine | Self::OpenStackMachine => &[Self::CapiMachine],
            Self::KubeadmControlPlane => &[Self::Cluster],
            _ => &[],
        }
    }

    /// The keys that lead to the Machine's `metadata` and `spec`: the object's own or its template's.
    pub fn machine_keys(self) -> &'static [&'static str] {
        match self {
            Self::MachineSet
            | Self::CapiMachineSet
            | Self::MachineDeployment
            | Self::AwsMachineTemplate
            | Self::OpenStackMachineTemplate => &["spec", "template"],
            Self::ControlPlaneMachineSet => {
                &["spec", "template", "machines_v1beta1_machine_openshift_io"]
            }
            Self::KubeadmControlPlane => &["spec", "machineTemplate"],
            _ => &[],
        }
    }

    /// The real path of a field given relative to the Machine, such as `spec.providerID`.
    pub fn machine_field(self, field: &str) -> String {
        self.machine_keys().iter().flat_map(|key| [*key, "."]).chain([field]).collect()
    }

    /// The real path of a field given relative to what the provider reads, such as a providerSpec.
    /// For a kind that only links to that, it is the path of the link.
    pub fn provider_field(self, field: &str) -> String {
        let root = match self {
            Self::Machine | Self::MachineSet | Self::ControlPlaneMachineSet => {
                "spec.providerSpec.value"
            }
            Self::CapiMachine | Self::CapiMachineSet | Self::MachineDeployment => {
                return self.machine_field("spec.infrastructureRef");
            }
            // Its versions keep the link in different places.
            Self::KubeadmControlPlane => return "spec.machineTemplate".to_owned(),
            Self::NodePool => "spec.platform",
            _ => "spec",
        };
        let separator = if field.is_empty() || field.starts_with('[') { "" } else { "." };
        self.machine_field(&format!("{root}{separator}{field}"))
    }
}

/// The name of a reviewed kind, as a policy gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr)]
pub enum KindName {
    Machine,
    MachineSet,
    ControlPlaneMachineSet,
    MachineDeployment,
    KubeadmControlPlane,
    AWSMachine,
    AWSMachineTemplate,
    OpenStackMachine,
    OpenStackMachineTemplate,
    NodePool,
}

impl PartialEq<Kind> for KindName {
    fn eq(&self, kind: &Kind) -> bool {
        <&str>::from(self) == kind.as_str()
    }
}
