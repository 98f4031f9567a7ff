//! Several clusters in one run. One that does not answer has a row, and holds up no other.

pub mod logins;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::ArgAction;
use futures::{StreamExt, stream};
use machineguard_cluster::{ClusterArgs, Connection, Error, no_kubeconfig, with_timeout};
use machineguard_engine::ClusterView;

use self::logins::{CONCURRENCY, Login, Logins};
use crate::cluster_name::ClusterName;
use crate::setup::{ConnectedCluster, Sources};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const LOGINS_AT_A_SERVER: usize = 8;

#[derive(clap::Args)]
pub struct FleetArgs {
    /// Take every cluster of the kubeconfig
    #[arg(long, help_heading = "Cluster")]
    all_contexts: bool,

    /// Where no context is named, read the others beside the current one.
    #[arg(skip)]
    pub adds_other_contexts: bool,
}

/// For `mut_arg("context", …)`, in a command that has [`FleetArgs`].
pub fn one_for_each_cluster(context: clap::Arg) -> clap::Arg {
    let help = "The kubeconfig context; may be repeated [default: the current one]";
    context.action(ArgAction::Append).help(help)
}

/// One cluster, however many contexts lead to it.
pub struct Member<T> {
    pub name: ClusterName,
    /// Or why it could not be reached.
    pub result: Result<T, String>,
}

/// The live clusters that manifests are judged against.
#[derive(Default)]
pub struct Clusters {
    pub reached: Vec<ConnectedCluster>,
    /// With the reason.
    pub unreachable: Vec<(ClusterName, String)>,
    /// Several were asked for, however many there turned out to be.
    is_fleet: bool,
    /// The current context, where the others were added unasked.
    pub current: Option<String>,
}

impl Clusters {
    fn of(members: Vec<Member<ConnectedCluster>>) -> Self {
        let mut clusters = Self::default();
        for Member { name, result } in members {
            match result {
                Ok(cluster) => clusters.reached.push(cluster),
                Err(why) => clusters.unreachable.push((name, why)),
            }
        }
        clusters
    }

    pub fn count(&self) -> usize {
        self.reached.len() + self.unreachable.len()
    }

    /// Those that get a row of their own. Their engines come first, in the same order.
    pub fn rows(&self) -> &[ConnectedCluster] {
        if self.is_fleet { &self.reached } else { &[] }
    }

    /// For each of [`Self::rows`], why it cannot be told which manifests are that cluster's.
    pub fn unidentified(&self) -> impl Iterator<Item = Option<String>> {
        self.rows().iter().map(|cluster| {
            let is_nameless = cluster.name.infra_id.is_none() && self.only().is_none();
            let why = cluster.view.infrastructure_failure().filter(|_| is_nameless)?;
            Some(format!("its id is unknown, and so are its manifests: {why}"))
        })
    }

    /// The one that `kubectl apply` would put every manifest in.
    pub fn only(&self) -> Option<&ConnectedCluster> {
        self.reached.first().filter(|_| self.count() == 1)
    }
}

impl FleetArgs {
    /// Call it once in a run.
    pub async fn clusters_for_files(&self, sources: &Sources) -> anyhow::Result<Clusters> {
        let flags = &sources.live.cluster;
        if self.is_asked_for(flags) {
            let members = self.each(sources, async |cluster| cluster).await?;
            return Ok(Clusters { is_fleet: true, ..Clusters::of(members) });
        }
        if self.adds_other_contexts
            && flags.contexts.is_empty()
            && let Some(kubeconfig) = flags.merged_kubeconfig()?
        {
            let current = kubeconfig.current_context.clone().filter(|it| !it.is_empty());
            let current =
                current.context("no context is current: give --context or --all-contexts")?;
            let members = current_and_others(&Logins::new(kubeconfig), &current, flags).await;
            return Ok(Clusters { current: Some(current), ..Clusters::of(members) });
        }
        let reached = Vec::from_iter(sources.cluster_for_files().await?);
        Ok(Clusters { reached, ..Clusters::default() })
    }

    pub fn is_asked_for(&self, flags: &ClusterArgs) -> bool {
        self.all_contexts || flags.contexts.len() > 1
    }

    /// Examines each cluster as soon as it has answered. The results are in the contexts' order.
    pub async fn each<T>(
        &self,
        sources: &Sources,
        examine: impl AsyncFn(ConnectedCluster) -> T,
    ) -> anyhow::Result<Vec<Member<T>>> {
        ensure!(!sources.offline, "--offline contacts no cluster, so give it no contexts");
        let flags = &sources.live.cluster;
        let logins = Logins::new(flags.merged_kubeconfig()?.ok_or_else(no_kubeconfig)?);
        let named = flags.contexts.iter().map(String::as_str);
        let chosen = logins.of(named.chain(logins.contexts().filter(|_| self.all_contexts)));
        ensure!(!chosen.is_empty(), "the kubeconfig has no context");
        Ok(each_login(&logins, &chosen, flags, examine).await)
    }
}

/// Runs no credential plug-in but the current context's, since one may open a browser or ask for a
/// second factor.
async fn current_and_others(
    logins: &Logins,
    current: &str,
    flags: &ClusterArgs,
) -> Vec<Member<ConnectedCluster>> {
    let all = logins.of([current].into_iter().chain(logins.contexts()));
    let own = all.first().and_then(|it| it.plugin);
    let (chosen, mut left): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|it| it.plugin.is_none() || it.plugin == own);
    left.retain(|it| chosen.iter().all(|other| other.cluster != it.cluster));
    let mut members = each_login(logins, &chosen, flags, async |cluster| cluster).await;
    members.extend(left.iter().map(|login| Member {
        name: ClusterName { context: Some(login.context.to_owned()), ..ClusterName::default() },
        result: Err("its credential plug-in is run only if you name the context".to_owned()),
    }));
    members
}

async fn each_login<T>(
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

/// A row for each cluster, with `columns` after its name, and then which contexts have no row.
pub fn table<'a>(
    columns: &str,
    rows: impl IntoIterator<Item = (&'a ClusterName, Vec<String>)>,
) -> String {
    let mut notes = String::new();
    let line = |(name, cells): (&ClusterName, Vec<String>)| {
        notes += &name.notes();
        name.cells().into_iter().chain(cells).collect()
    };
    let table =
        crate::output::table(&format!("CONTEXT\tCLUSTER\t{columns}"), rows.into_iter().map(line));
    table + &notes
}
