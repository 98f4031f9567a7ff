//! Several clusters in one run. One that does not answer has a row, and holds up no other.

mod answers;
pub mod logins;

use anyhow::{Context, ensure};
use clap::ArgAction;
use machineguard_cluster::{ClusterArgs, no_kubeconfig};

use self::answers::each_login;
use self::logins::Logins;
use crate::cluster_name::ClusterName;
use crate::connected_cluster::ConnectedCluster;
use crate::setup::Sources;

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
        if self.is_asked_for(sources) {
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

    pub fn is_asked_for(&self, sources: &Sources) -> bool {
        sources.gathered.is_none() && (self.all_contexts || sources.live.cluster.contexts.len() > 1)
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
