//! What an operator says about the tenants of a management cluster.

mod endpoints;
mod fair;
mod hosted;

use std::num::NonZeroUsize;

pub use endpoints::{ENDPOINT_FLAG, InvalidEndpoint, PermittedEndpoint, PermittedEndpoints};
pub use fair::{FairBudget, FairShare};
pub use hosted::{HostedCredentials, InvalidHostedCredentials};

use crate::{ClusterInfo, SecretRef};

/// OpenShift's own Cluster API, whose providers run in it and serve no other.
pub const OPENSHIFT_NAMESPACE: &str = "openshift-cluster-api";
pub const DEFAULT_CAPA_NAMESPACE: &str = "capa-system";
pub const DEFAULT_CAPA_SECRET: &str = "capa-manager-bootstrap-credentials";
pub const DEFAULT_MAX_CONNECTIONS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenancy {
    pub capa_namespace: Option<String>,
    /// The Secret that holds the controller identity's credentials.
    pub capa_secret: String,
    pub hosted_credentials: Vec<HostedCredentials>,
    pub endpoints: PermittedEndpoints,
    pub max_connections: NonZeroUsize,
    /// The only ones whose Secrets the Machine API's objects may use. `None` if no flag says.
    pub machine_api_namespaces: Option<Vec<String>>,
}

impl Default for Tenancy {
    fn default() -> Self {
        Self {
            capa_namespace: None,
            capa_secret: DEFAULT_CAPA_SECRET.to_owned(),
            hosted_credentials: Vec::new(),
            endpoints: PermittedEndpoints::default(),
            max_connections: DEFAULT_MAX_CONNECTIONS,
            machine_api_namespaces: None,
        }
    }
}

impl Tenancy {
    /// The Secrets that these settings name.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        self.hosted_credentials.iter().map(|named| &named.secret)
    }

    /// A Secret of the CAPA that serves the objects of `namespace`.
    pub(crate) fn of_capa(&self, namespace: &str, name: &str) -> SecretRef {
        let namespace = match &self.capa_namespace {
            _ if namespace == OPENSHIFT_NAMESPACE => OPENSHIFT_NAMESPACE,
            Some(given) => given,
            None => DEFAULT_CAPA_NAMESPACE,
        };
        SecretRef { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// What is named for the cluster itself, or else for its namespace.
    pub(crate) fn of_hosted_cluster(&self, namespace: &str, name: &str) -> Option<&SecretRef> {
        let named = |cluster: Option<&str>| {
            let mut all = self.hosted_credentials.iter();
            all.rfind(|it| it.namespace == namespace && it.cluster.as_deref() == cluster)
        };
        named(Some(name)).or_else(|| named(None)).map(|named| &named.secret)
    }
}

impl ClusterInfo {
    /// Whether the Cluster API objects of `namespace` describe this very cluster. Only OpenShift
    /// keeps that name from tenants.
    pub fn is_own_cluster_api(&self, namespace: &str) -> bool {
        namespace == OPENSHIFT_NAMESPACE && self.version.is_some()
    }
}
