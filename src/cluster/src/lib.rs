//! What machineguard reads from the Kubernetes API.

mod client;
mod dry_run;
mod info;
mod live;
mod mirror;
mod policies;
pub mod resources;

pub use client::ClusterArgs;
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
    #[error("cannot read {what} from the cluster")]
    Read { what: &'static str, source: Box<kube::Error> },
    #[error("the cluster did not answer in time")]
    Timeout,
}

/// The HTTP status of a refusal by the API server.
pub fn status_code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}
