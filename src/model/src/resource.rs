//! What a cluster has in its cloud, in one shape for every cloud.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;
use strum::IntoStaticStr;

use crate::text::quoted;

/// A tag with this name, whatever its value, keeps machineguard from deleting a resource.
pub const DO_NOT_DELETE_TAG: &str = "machineguard.io:do-not-delete";

/// Whose resources are wanted. Only the exact id counts, never a prefix of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub infra_id: String,
    /// The OpenStack provider tags resources `<namespace>-<infra id>`.
    pub namespaces: Vec<String>,
    /// The id is a Cluster's name. CAPO writes that only in the descriptions of ports, which is
    /// too weak a mark for a deletion.
    pub is_cluster_api: bool,
}

impl Owner {
    pub fn new(infra_id: &str, namespaces: &[String]) -> Self {
        Self {
            infra_id: infra_id.to_owned(),
            namespaces: namespaces.to_vec(),
            is_cluster_api: false,
        }
    }

    /// Whether a name, role, profile or group speaks of the control plane, apart from the id in it.
    pub fn means_control_plane(&self, label: &str) -> bool {
        let label = label.replace(&self.infra_id, "").to_lowercase();
        ["master", "control-plane", "controlplane"].iter().any(|word| label.contains(word))
    }

    /// The installer's name for a master. One that a user provisioned may have no mark besides.
    pub fn names_its_master(&self, name: &str) -> bool {
        name.strip_prefix(&self.infra_id).is_some_and(|rest| rest.starts_with("-master"))
    }
}

/// In the order in which resources can be removed.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ResourceKind {
    /// An EC2 instance or a Nova server.
    #[default]
    Instance,
    Trunk,
    /// A network interface or a Neutron port.
    Interface,
    Volume,
    SecurityGroup,
}

impl ResourceKind {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ownership {
    /// With the mark that proves it, such as `tag kubernetes.io/cluster/demo=owned`.
    Owned(String),
    /// Shared, another cluster's, or a cloud service's; with whatever names the owner.
    Foreign(String),
    #[default]
    Unmarked,
}

/// What a resource is for, as far as its marks tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// A Machine's, or nothing says otherwise.
    #[default]
    Machine,
    LoadBalancer,
    /// The port that reserves an API or ingress address. It is never attached.
    VirtualIp,
    /// The installer's bootstrap host, or a part of it.
    Bootstrap,
    /// Provisioned for a PersistentVolume: users' data.
    PersistentVolume,
    /// Another service's: a bastion, an Auto Scaling group's instance, a pod's interface.
    Service,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resource {
    pub kind: ResourceKind,
    pub id: String,
    /// The cloud's name, or the `Name` tag.
    pub name: String,
    /// In the cloud's own words.
    pub state: String,
    /// The cloud is already removing it.
    pub deleting: bool,
    /// `None` where the cloud does not say, as for a detached EC2 interface.
    pub created_at: Option<Timestamp>,
    pub ownership: Ownership,
    pub purpose: Purpose,
    /// Has [`DO_NOT_DELETE_TAG`], or the cloud's own protection.
    pub protected: bool,
    /// For an interface or volume its instance, for a trunk its parent port, for a subport its trunk.
    pub attached_to: Option<String>,
    /// For an interface its security groups; for a group, the other groups that its rules name.
    pub groups: Vec<String>,
    /// An instance that the cloud says is not running.
    pub stopped: bool,
    /// An instance that may be one of the cluster's masters, whether or not it is owned.
    pub control_plane: bool,
    /// The volumes that the cloud deletes along with this instance.
    pub deletes_with_it: Vec<String>,
    /// A volume that an instance can boot from.
    pub bootable: bool,
    /// It has a tag or description that a machine controller writes.
    pub controller_marked: bool,
    /// The namespace and name of the Machine that CAPA launched it for.
    pub launched_for: Option<(String, String)>,
}

impl Resource {
    /// Unmarked and attached to nothing.
    pub fn new(kind: ResourceKind, id: String, name: String) -> Self {
        Self { kind, id, name, ..Self::default() }
    }

    /// As machine controllers name an instance's parts: `NAME` or `NAME-…`.
    pub fn is_named_after(&self, other: &Self) -> bool {
        let rest = self.name.strip_prefix(&other.name).filter(|_| !other.name.is_empty());
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    }

    pub fn is_owned(&self) -> bool {
        matches!(self.ownership, Ownership::Owned(_))
    }
}

/// `instance i-0abc "demo-worker-a"`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.as_str(), crate::text::one_line(&self.id))?;
        if self.name.is_empty() { Ok(()) } else { write!(f, " {}", quoted(&self.name)) }
    }
}

/// An instance of any owner, and what it was launched from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchedInstance {
    pub id: String,
    pub name: String,
    /// The ids that its marks name.
    pub clusters: Vec<String>,
    /// The ids of its own image, or of those that its volumes were made from.
    pub images: Vec<String>,
    /// The id of its OpenStack flavor.
    pub flavor: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clusters_own_id_does_not_make_a_master() {
        let owner = Owner::new("master-lab-x7k2p", &[]);
        assert!(!owner.means_control_plane("master-lab-x7k2p-worker-a"));
        assert!(owner.means_control_plane("master-lab-x7k2p-master-0"));
        assert!(owner.means_control_plane("stack-MasterSecurityGroup-1A2B"));
        assert!(owner.names_its_master("master-lab-x7k2p-master-0"));
        assert!(!owner.names_its_master("master-lab-x7k2p-2-master-0"));
    }
}
