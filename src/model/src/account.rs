//! Where a launch takes place, and the Secret that gives access to it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::facts::Unknown;
use crate::syntax::{is_dns_label, is_dns_subdomain};
use crate::{ClusterInfo, Platform, machine_api};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretRef {
    pub namespace: String,
    pub name: String,
}

impl SecretRef {
    /// The reference with `namespace` filled in where it names none.
    pub fn or_in(&self, namespace: &str) -> Self {
        let namespace = if self.namespace.is_empty() { namespace } else { &self.namespace };
        Self { namespace: namespace.to_owned(), name: self.name.clone() }
    }

    /// Whether Kubernetes lets a Secret have this name.
    pub fn has_valid_name(&self) -> bool {
        is_dns_subdomain(&self.name)
    }

    pub fn has_valid_namespace(&self) -> bool {
        is_dns_label(&self.namespace)
    }

    pub fn can_exist(&self) -> bool {
        self.has_valid_name() && self.has_valid_namespace()
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Where a spec launches, and with whose credentials.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Account {
    pub platform: Platform,
    pub secret: SecretRef,
    /// The AWS region, or the entry in `clouds.yaml`.
    pub scope: String,
    pub access: Access,
}

/// How an account's Secret leads to its cloud.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Access {
    /// As under the Machine API.
    Direct,
    Identity(Box<Identity>),
    /// Neither the cloud nor a cache of its answers may be asked.
    Closed(Unknown),
}

/// What one of Cluster API's identities adds to a Secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    pub kind: IdentityKind,
    /// Assumed in this order, the first with the Secret's credentials.
    pub roles: Vec<Role>,
    /// In place of that in `clouds.yaml`, unless it is empty.
    pub region: String,
    /// Where the objects say which it is. No other account may answer for them.
    pub aws_account: Option<String>,
    /// Whether a tenant may have written the Secret, and so chosen the addresses and roles in it.
    pub is_tenants_secret: bool,
    /// Whether its machines are those of the cluster that we run against.
    pub is_own_cluster: bool,
}

/// Where an identity's credentials begin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum IdentityKind {
    /// CAPA's own.
    #[default]
    Controller,
    /// The keys of an AWSClusterStaticIdentity.
    Static,
    /// A `clouds.yaml` beside the object.
    Secret,
    /// That of an OpenStackClusterIdentity.
    Shared,
    /// What the operator named for a HostedCluster. The provider has other credentials.
    Named,
    /// A HostedCluster has none, for this reason. An inventory or the user's own may still answer.
    Unnamed(Unknown),
}

impl IdentityKind {
    /// Whether the provider needs the account's Secret, and launches nothing without it.
    pub fn has_providers_secret(&self) -> bool {
        matches!(self, Self::Static | Self::Secret | Self::Shared)
    }
}

/// The twelve digits in `arn:aws:iam::123456789012:role/a`.
pub fn account_of_arn(arn: &str) -> Option<String> {
    let id = arn.strip_prefix("arn:")?.split(':').nth(3)?;
    (id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_digit())).then(|| id.to_owned())
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Role {
    pub arn: String,
    pub external_id: String,
    pub session_name: String,
    pub duration_seconds: i32,
    pub inline_policy: String,
}

impl Account {
    pub fn new(platform: Platform, secret: SecretRef, scope: impl Into<String>) -> Self {
        Self { platform, secret, scope: scope.into(), access: Access::Direct }
    }

    pub fn closed(platform: Platform, why: Unknown) -> Self {
        Self { access: Access::Closed(why), ..Self::new(platform, SecretRef::default(), "") }
    }

    /// `None` under the Machine API.
    pub fn identity(&self) -> Option<&Identity> {
        match &self.access {
            Access::Identity(identity) => Some(identity),
            Access::Direct | Access::Closed(_) => None,
        }
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.access, Access::Closed(_))
    }

    /// The one that an installation starts with. `None` if the platform is unknown.
    pub fn of_installation(cluster: &ClusterInfo, namespace: &str) -> Option<Self> {
        let platform = cluster.platform?;
        let (name, scope) = match platform {
            Platform::Aws => (
                machine_api::aws::DEFAULT_CREDENTIALS,
                cluster.region.as_deref().unwrap_or_default(),
            ),
            Platform::OpenStack => (
                machine_api::openstack::DEFAULT_CREDENTIALS,
                machine_api::openstack::DEFAULT_CLOUD_NAME,
            ),
        };
        let secret = SecretRef { namespace: namespace.to_owned(), name: name.to_owned() };
        Some(Self::new(platform, secret, scope))
    }
}
