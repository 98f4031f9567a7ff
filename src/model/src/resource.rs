//! What a cluster has in its cloud, in one shape for every cloud.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::text::quoted;

/// A tag with this name, whatever its value, keeps machineguard from deleting a resource.
pub const DO_NOT_DELETE_TAG: &str = "machineguard.io:do-not-delete";

/// Whose resources are wanted. Only the exact id counts, never a prefix of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub infra_id: String,
    /// The OpenStack provider tags resources `<namespace>-<infra id>`.
    pub namespaces: Vec<String>,
}

/// In the order in which resources can be removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ResourceKind {
    /// An EC2 instance or a Nova server.
    Instance,
    Trunk,
    /// A network interface or a Neutron port.
    Interface,
    Volume,
    SecurityGroup,
}

impl ResourceKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Instance => "instance",
            Self::Trunk => "trunk",
            Self::Interface => "interface",
            Self::Volume => "volume",
            Self::SecurityGroup => "security-group",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// With the mark that proves it, such as `tag kubernetes.io/cluster/demo=owned`.
    Owned(String),
    /// Shared, another cluster's, or a cloud service's; with whatever names the owner.
    Foreign(String),
    Unmarked,
}

/// What a resource is for, as far as its marks tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A Machine's, or nothing says otherwise.
    Machine,
    LoadBalancer,
    /// The port that reserves an API or ingress address. It is never attached.
    VirtualIp,
    /// The installer's bootstrap host, or a part of it.
    Bootstrap,
    /// Provisioned for a PersistentVolume: users' data.
    PersistentVolume,
    /// Made by a cloud service or a network plug-in, such as a NAT gateway's or a pod's interface.
    Service,
}

#[derive(Clone, Debug, PartialEq, Eq)]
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
}

impl Resource {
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
