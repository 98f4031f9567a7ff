//! What machineguard reads from the Kubernetes API.

mod client;
mod dry_run;
mod feed;
mod health;
mod info;
mod kubeconfig;
mod listing;
mod live;
pub mod nodes;
mod policies;
mod proxy;
mod reduce;
pub mod resources;
mod watch_cache;

use std::error::Error as _;
use std::iter::successors;

use machineguard_model::facts::Unknown;

pub use client::{ClusterArgs, client_of_context};
pub use dry_run::{DryRun, dry_run_create};
pub use live::{Follow, LiveCluster};
pub use policies::{PolicySnapshot, PolicyWatch, StoredPolicy};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(String),
    #[error("cannot use the in-cluster configuration")]
    InCluster(#[from] kube::config::InClusterError),
    #[error("cannot set up the Kubernetes client")]
    Client(#[source] Box<kube::Error>),
    #[error("cannot read {what} from the cluster: {cause}")]
    Read { what: &'static str, cause: String },
    #[error("cannot read from the cluster: {0}")]
    Unreadable(Unknown),
    #[error("the cluster refused the credentials; log in again, as with `oc login`")]
    Unauthorized,
    #[error("the cluster did not answer in time")]
    Timeout,
}

impl Error {
    fn reading(what: &'static str, error: &kube::Error) -> Self {
        match status_code(error) {
            Some(401) => Self::Unauthorized,
            _ => Self::Read { what, cause: explain(error) },
        }
    }
}

/// The HTTP status of a refusal by the API server.
pub fn status_code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// The error in plain words. kube's own text holds a dump of the reply, or hides the cause.
pub fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) if status.code == 401 => Error::Unauthorized.to_string(),
        kube::Error::Api(status) => format!("{} (HTTP {})", status.message, status.code),
        _ => successors(error.source(), |cause| (*cause).source())
            .last()
            .map_or_else(|| error.to_string(), ToString::to_string),
    }
}
