//! Whether the cluster to be torn down is still alive.

use std::error::Error as StdError;
use std::time::Duration;
use std::{io, iter};

use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::client::AuthError;
use machineguard_cluster::status_code;
use machineguard_model::text::counted;

use super::HostedCluster;
use crate::leaks::{Books, ClusterBooks, Error, Ledger};

/// Longer than the client's time-out for connecting, so that reaching it means a silent server.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub enum Presence {
    /// Nothing is at the kubeconfig's address, for this reason.
    Unreachable(String),
    /// Another cluster, or an empty one, with what it tracks.
    Harmless(Ledger),
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "refusing: the kubeconfig's cluster is {infra_id} and still has {} and {}",
        counted(*machines, "Machine"),
        counted(*nodes, "Node")
    )]
    Alive { infra_id: String, machines: usize, nodes: usize },
    #[error("refusing: the kubeconfig's cluster hosts {0}, which is not being deleted")]
    Hosted(String),
    #[error(
        "refusing: the kubeconfig's cluster may be the one to tear down, and cannot be checked \
         ({0}); if it is not, run with KUBECONFIG=/dev/null and no --kubeconfig"
    )]
    Unclear(String),
}

pub async fn presence(books: &ClusterBooks<'_>, infra_id: &str) -> Result<Presence, Refusal> {
    let kind = GroupVersionKind::gvk("config.openshift.io", "v1", "Infrastructure");
    let api = Api::<DynamicObject>::all_with(books.client.clone(), &ApiResource::from_gvk(&kind));
    let has_the_id = match tokio::time::timeout(ANSWER_TIMEOUT, api.get("cluster")).await {
        Ok(Ok(found)) => {
            found.data.pointer("/status/infrastructureName").is_some_and(|id| id == infra_id)
        }
        Ok(Err(error)) if status_code(&error) == Some(404) => false,
        Ok(Err(error)) if nobody_answered(&error) => {
            return Ok(Presence::Unreachable(cause(&error)));
        }
        Ok(Err(error)) => return Err(Refusal::Unclear(cause(&error))),
        Err(_) => return Err(Refusal::Unclear("it did not answer in time".to_owned())),
    };
    let unclear = |error: Error| Refusal::Unclear(error.to_string());
    let hosted = HostedCluster::list(books.client).await.map_err(unclear)?;
    if hosted.iter().any(|cluster| cluster.lives_as(infra_id)) {
        return Err(Refusal::Hosted(infra_id.to_owned()));
    }
    let ledger = books.ledger().await.map_err(unclear)?;
    judge(ledger, infra_id, has_the_id)
}

pub(super) fn judge(ledger: Ledger, infra_id: &str, has_the_id: bool) -> Result<Presence, Refusal> {
    let (machines, nodes) = (ledger.machines(), ledger.nodes());
    if (has_the_id && machines + nodes > 0) || ledger.machines_of(infra_id) > 0 {
        return Err(Refusal::Alive { infra_id: infra_id.to_owned(), machines, nodes });
    }
    Ok(Presence::Harmless(ledger))
}

/// A failure of the transport, other than TLS: a bad certificate takes a server to present it.
/// A token that cannot be renewed is reported in the same way, though nobody was asked.
pub(super) fn nobody_answered(error: &kube::Error) -> bool {
    let is_tls = |error: &(dyn StdError + 'static)| {
        let outer = error.downcast_ref::<io::Error>();
        let mut nested = iter::successors(outer, |error| error.get_ref()?.downcast_ref());
        nested.any(|error| error.kind() == io::ErrorKind::InvalidData)
    };
    matches!(error, kube::Error::Service(_) | kube::Error::HyperError(_))
        && !causes(error).any(|cause| is_tls(cause) || cause.is::<AuthError>())
}

fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    iter::successors(Some(error as &(dyn StdError + 'static)), |error| (*error).source())
}

fn cause(error: &kube::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}
