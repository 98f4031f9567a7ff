//! Where a launch takes place, and the Secret that gives access to it.

use std::fmt;

use serde::{Deserialize, Serialize};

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
}

impl Account {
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
        Some(Self { platform, secret, scope: scope.to_owned() })
    }
}
