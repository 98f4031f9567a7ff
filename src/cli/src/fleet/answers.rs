//! Asks many logins at once, and keeps one answer for each cluster.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use machineguard_cluster::{ClusterArgs, Connection, Error, with_timeout};
use machineguard_engine::ClusterView;

use super::Member;
use super::logins::{CONCURRENCY, Login, Logins};
use crate::cluster_name::ClusterName;
use crate::connected_cluster::ConnectedCluster;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const LOGINS_AT_A_SERVER: usize = 8;

pub async fn each_login<T>(
    logins: &Logins,
    chosen: &[Login<'_>],
    flags: &ClusterArgs,
    examine: impl AsyncFn(ConnectedCluster) -> T,
) -> Vec<Member<T>> {
    let mut by_server: HashMap<_, Vec<_>> = HashMap::new();
    for (order, login) in chosen.iter().enumerate() {
        by_server.entry(login.server).or_default().push((order, login));
    }

    let ask = async |(order, login)| Answer::of(order, login, logins, flags).await;
    let conclude = async |Answer { order, name, cluster, .. }| {
        let result = match cluster {
            Ok(cluster) => Ok(examine(ConnectedCluster { name: name.clone(), ..cluster }).await),
            Err(error) => Err(error.to_string()),
        };
        (order, Member { name, result })
    };
    let servers = stream::iter(by_server.into_values()).map(async |logins| {
        let answers = stream::iter(logins).map(ask).buffered(LOGINS_AT_A_SERVER).collect().await;
        let clusters = stream::iter(one_for_each(answers, &flags.contexts));
        clusters.map(conclude).buffered(LOGINS_AT_A_SERVER).collect::<Vec<_>>().await
    });
    let mut members = servers.buffer_unordered(CONCURRENCY).concat().await;
    members.sort_by_key(|(order, _)| *order);
    members.into_iter().map(|(_, member)| member).collect()
}

struct Answer<'a> {
    order: usize,
    login: &'a Login<'a>,
    name: ClusterName,
    cluster: anyhow::Result<ConnectedCluster>,
}

impl<'a> Answer<'a> {
    async fn of(order: usize, login: &'a Login<'a>, logins: &Logins, flags: &ClusterArgs) -> Self {
        let context = Some(login.context.to_owned());
        let read = async {
            let client = with_timeout(logins.connect(login).await?, REQUEST_TIMEOUT);
            ConnectedCluster::read(Connection { client, context: context.clone() }, flags).await
        };
        let cluster = tokio::time::timeout(READ_TIMEOUT, read).await;
        let cluster = cluster.unwrap_or_else(|_| Err(Error::Timeout.into()));
        let name = ClusterName {
            context,
            infra_id: cluster.as_ref().ok().and_then(|cluster| cluster.name.infra_id.clone()),
            other_contexts: login.other_contexts.iter().map(|it| (*it).to_owned()).collect(),
            ..ClusterName::default()
        };
        Self { order, login, name, cluster }
    }

    /// How much of the cluster this login does not see.
    fn gaps(&self) -> usize {
        let gaps = |it: &ConnectedCluster| {
            it.read_failures.len()
                + it.view.read_failures().len()
                + usize::from(it.view.machines().is_err())
        };
        self.cluster.as_ref().map_or(usize::MAX, gaps)
    }

    /// The server answered, and would not even say which cluster it is.
    fn is_refused(&self) -> bool {
        match &self.cluster {
            Ok(cluster) => cluster.view.infrastructure_failure().is_some(),
            Err(error) => matches!(error.downcast_ref(), Some(Error::Unauthorized)),
        }
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        match (&self.cluster, &other.cluster) {
            (Ok(_), Ok(_)) => {
                self.name.infra_id.is_some() && self.name.infra_id == other.name.infra_id
            }
            (Err(a), Err(b)) => {
                self.login.cluster == other.login.cluster && a.to_string() == b.to_string()
            }
            _ => false,
        }
    }
}

/// Of one server's answers, the fullest for each cluster. A gateway's one address may lead to
/// several clusters, so the address alone does not make two logins the same.
fn one_for_each<'a>(mut answers: Vec<Answer<'a>>, named: &[String]) -> Vec<Answer<'a>> {
    answers.sort_by_cached_key(Answer::gaps);
    let mut kept: Vec<Answer<'a>> = Vec::new();
    for answer in answers {
        let ClusterName { context, other_contexts, .. } = answer.name.clone();
        let contexts = context.into_iter().chain(other_contexts);
        // `oc login` leaves the contexts of earlier users, whose tokens expire.
        let is_left_over =
            answer.is_refused() && !named.iter().any(|it| it == answer.login.context);
        let replaces = |it: &Answer<'_>| {
            it.cluster.is_ok() && !it.is_refused() && it.login.cluster == answer.login.cluster
        };
        if let Some(same) = kept.iter_mut().find(|it| it.says_the_same_as(&answer)) {
            same.name.other_contexts.extend(contexts);
        } else if let Some(newer) = kept.iter_mut().find(|it| is_left_over && replaces(it)) {
            newer.name.refused_contexts.extend(contexts);
        } else {
            kept.push(answer);
        }
    }
    kept
}
