//! Whether the cluster to be torn down is still alive.

use std::error::Error as StdError;
use std::time::Duration;
use std::{io, iter};

use futures::future::try_join;
use kube::client::AuthError;
use machineguard_cluster::{resources, status_code};
use machineguard_model::text::counted;
use machineguard_model::{ClusterInfo, Kind, Object};

use super::HostedCluster;
use crate::leaks::{ClaimSource, Claims, ClusterClaimSource};

/// Longer than the client's time-out for connecting, so that reaching it means a silent server.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

/// What one cluster says of the one to be torn down.
#[derive(Debug)]
pub enum Liveness {
    /// Nothing is at its address, for this reason.
    Unreachable(String),
    /// Something is there that would not say, for this reason.
    Unclear(String),
    /// It is that cluster, or hosts it, and is in use. The text completes a sentence about it.
    Alive(String, Claims),
    /// It is that cluster, and has no Machine or Node left.
    Emptied(Claims),
    Another(Claims),
}

pub async fn liveness(cluster: &ClusterClaimSource<'_>, infra_id: &str) -> Liveness {
    let api = resources::config_api(cluster.client, "Infrastructure");
    let has_the_id = match tokio::time::timeout(ANSWER_TIMEOUT, api.get("cluster")).await {
        Ok(Ok(found)) => {
            found.data.pointer("/status/infrastructureName").is_some_and(|id| id == infra_id)
        }
        Ok(Err(error)) if status_code(&error) == Some(404) => false,
        Ok(Err(error)) if nobody_answered(&error) => return Liveness::Unreachable(cause(&error)),
        Ok(Err(error)) if status_code(&error) == Some(403) => {
            return with_few_rights(cluster, infra_id, cause(&error)).await;
        }
        Ok(Err(error)) => return Liveness::Unclear(cause(&error)),
        Err(_) => return Liveness::Unclear("it did not answer in time".to_owned()),
    };
    match try_join(HostedCluster::list(cluster.client), cluster.claims()).await {
        Ok((hosted, claims)) if hosted.iter().any(|it| it.lives_as(infra_id)) => {
            Liveness::Alive(format!("hosts {infra_id}, which is not being deleted"), claims)
        }
        Ok((_, claims)) => classify(claims, infra_id, has_the_id),
        Err(error) if has_the_id => {
            Liveness::Alive(format!("is {infra_id}, and answers ({error})"), volumes(cluster).await)
        }
        Err(error) => with_few_rights(cluster, infra_id, error.to_string()).await,
    }
}

/// A user who may not list everything may still see the cluster's Machines.
async fn with_few_rights(
    cluster: &ClusterClaimSource<'_>,
    infra_id: &str,
    refusal: String,
) -> Liveness {
    let objects = cluster.objects(&ClusterInfo::default()).await.unwrap_or_default();
    let is_its = |it: &Object| it.kind == Kind::Machine && it.cluster_label() == Some(infra_id);
    if objects.iter().any(is_its) {
        Liveness::Alive(format!("still has Machines of {infra_id}"), volumes(cluster).await)
    } else {
        Liveness::Unclear(refusal)
    }
}

async fn volumes(cluster: &ClusterClaimSource<'_>) -> Claims {
    cluster.persistent_volumes().await.unwrap_or_else(|_| Claims::with_unread_volumes())
}

pub(super) fn classify(claims: Claims, infra_id: &str, has_the_id: bool) -> Liveness {
    let (machines, nodes) = (claims.machines(), claims.nodes);
    if (has_the_id && machines + nodes > 0) || claims.machines_of(infra_id) > 0 {
        let (machines, nodes) = (counted(machines, "Machine"), counted(nodes, "Node"));
        Liveness::Alive(format!("is {infra_id} and still has {machines} and {nodes}"), claims)
    } else if has_the_id {
        Liveness::Emptied(claims)
    } else {
        Liveness::Another(claims)
    }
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
