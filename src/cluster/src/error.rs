//! Failures of the Kubernetes API, in plain words.

use std::error::Error as _;
use std::fmt::Display;
use std::iter::successors;
use std::sync::Arc;

use machineguard_model::facts::{Cause, Unknown};

/// The reason in the reply of a gathering that lacks what was asked for, or a part of it.
pub const NOT_GATHERED: &str = "NotGathered";

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "found no kubeconfig with a cluster in {0}; log in with `oc login`, or give --kubeconfig"
    )]
    NoKubeconfig(String),
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(String),
    #[error("cannot use the in-cluster configuration")]
    InCluster(#[source] Arc<kube::config::InClusterError>),
    #[error("cannot set up the Kubernetes client")]
    Client(#[source] Arc<kube::Error>),
    #[error("cannot log in to the cluster: {0}")]
    Login(String),
    #[error("cannot {action}: {cause}")]
    Request { action: String, cause: String },
    #[error("cannot read from the cluster: {0}")]
    Unreadable(Unknown),
    #[error("the cluster refused the credentials; log in again, as with `oc login`")]
    Unauthorized,
    #[error("the cluster did not answer in time")]
    Timeout,
}

/// For `map_err`. `action` completes "cannot", as "list pods" does.
pub fn cannot(action: impl Display) -> impl Fn(kube::Error) -> Error {
    move |error| Error::Request { action: action.to_string(), cause: explain(&error) }
}

/// Why `what` is not known, after a failure to get, list or watch it.
pub(crate) fn unreadable(verb: &str, what: &str, error: &kube::Error) -> Unknown {
    match status_code(error) {
        _ if not_gathered(error).is_some() => Unknown::new(Cause::Offline, explain(error)),
        Some(403) => Unknown::new(Cause::Credentials, format!("not permitted to {verb} {what}")),
        _ => Unknown::new(Cause::Unavailable, format!("cannot {verb} {what}: {}", explain(error))),
    }
}

/// The HTTP status of a refusal by the API server.
pub fn status_code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// What a gathering lacks, if that is the error. A listing first gives all that it does have.
pub fn not_gathered(error: &kube::Error) -> Option<&str> {
    match error {
        kube::Error::Api(status) if status.reason == NOT_GATHERED => Some(&status.message),
        _ => None,
    }
}

/// How a gathering begins the reason for what was never gathered, as opposed to a damaged file.
pub const NEVER_GATHERED: &str = "the gathering has no";

/// Whether a write was refused because the object has changed or gone since it was read.
pub fn is_changed_or_gone(error: &kube::Error) -> bool {
    matches!(status_code(error), Some(404 | 409))
}

/// The error in plain words. kube's own text holds a dump of the reply, or hides the cause.
pub fn explain(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) if status.code == 401 => Error::Unauthorized.to_string(),
        kube::Error::Api(status) if status.reason == NOT_GATHERED => status.message.clone(),
        kube::Error::Api(status) => format!("{} (HTTP {})", status.message, status.code),
        _ => match successors(error.source(), |cause| (*cause).source()).last() {
            // tokio's words are "deadline has elapsed".
            Some(cause) if cause.to_string().contains("deadline has elapsed") => {
                Error::Timeout.to_string()
            }
            cause => cause.map_or_else(|| error.to_string(), ToString::to_string),
        },
    }
}
