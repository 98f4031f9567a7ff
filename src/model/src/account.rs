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
    /// Assumed in this order, the first with the Secret's credentials.
    pub roles: Vec<Role>,
    /// In place of that in `clouds.yaml`, unless it is empty.
    pub region: String,
    /// Whether a tenant wrote the Secret, and so chose the addresses in it.
    pub is_tenants_secret: bool,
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
