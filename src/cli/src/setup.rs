//! From flags to an engine: which cluster, and which source of cloud facts.

use std::path::{self, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, anyhow, bail, ensure};
use clap::ArgAction;
use clap::builder::BoolishValueParser;
use kube::Client;
use machineguard_cluster::{ClusterArgs, TENANT_FLAGS, no_kubeconfig};
use machineguard_engine::{Ambient, Clouds, ClusterView, Engine, FixedCluster, Settings};
use machineguard_model::ClusterInfo;
use machineguard_model::text::quoted;
use machineguard_operations::leaks::ClusterClaimSource;
use machineguard_operations::replace::Kubectl;
use machineguard_process::flags::{self, CloudArgs};

use crate::connected_cluster::ConnectedCluster;
use crate::engines::{ConfiguredEngine, EngineBuilder};
use crate::manifests::PolicyManifest;
use crate::{clouds, inventory, output, policies};

#[derive(Clone, clap::Args)]
pub struct Sources {
    /// Answer from this recorded cloud instead of the real one
    #[arg(id = "inventory", long, env = "MACHINEGUARD_INVENTORY", value_name = "FILE", action = ArgAction::Set)]
    pub inventories: Vec<PathBuf>,

    /// Apply the MachinePolicies in this file or folder, beside the cluster's; may be repeated
    #[arg(long = "policy", env = "MACHINEGUARD_POLICY", value_name = "FILE")]
    pub policies: Vec<PathBuf>,

    /// Warn about an inventory that was taken longer ago than this
    #[arg(
        long,
        env = "MACHINEGUARD_INVENTORY_MAX_AGE",
        default_value = "7d",
        value_name = "DURATION",
        value_parser = flags::unlimited_duration
    )]
    pub inventory_max_age: Duration,

    /// Contact no cluster and no cloud
    #[arg(long, env = "MACHINEGUARD_OFFLINE", value_parser = BoolishValueParser::new())]
    pub offline: bool,

    #[command(flatten)]
    pub live: LiveSources,

    #[arg(skip)]
    pub inventory_cache: inventory::Cache,

    /// What `--from` puts in place of a live cluster.
    #[arg(skip)]
    pub gathered: Option<ConnectedCluster>,
}

// All that a command takes if no inventory may answer for it.
#[derive(Clone, clap::Args)]
pub struct LiveSources {
    #[command(flatten)]
    pub cluster: ClusterArgs,

    /// Ask the cloud with your own AWS profile or clouds.yaml, not with the cluster's Secrets
    #[arg(long, env = "MACHINEGUARD_AMBIENT_CREDENTIALS", help_heading = "Cloud", value_parser = BoolishValueParser::new())]
    pub ambient_credentials: bool,

    #[command(flatten)]
    pub cloud: CloudArgs,
}

/// For `mut_args(…)`, in a command that follows no link to a tenant's cloud.
pub fn without_tenant_flags(flag: clap::Arg) -> clap::Arg {
    if flag.get_help_heading() == Some(TENANT_FLAGS) { flag.hide(true) } else { flag }
}

/// For `mut_arg("inventory", …)`, in a command that takes the objects of several clusters.
pub fn one_for_each_cluster(inventory: clap::Arg) -> clap::Arg {
    let help = "Answer from this recorded cloud instead of the real one; give one for each cluster";
    inventory.action(ArgAction::Append).help(help)
}

impl Sources {
    pub fn read_inventories(&self) -> anyhow::Result<Vec<inventory::InventoryFile>> {
        let gathered_at = self.gathered.as_ref().map(|cluster| cluster.now);
        let Self { inventories, inventory_max_age, inventory_cache, .. } = self;
        inventory::read_all(inventories, *inventory_max_age, gathered_at, inventory_cache)
    }

    pub fn policies(&self) -> anyhow::Result<Vec<PolicyManifest>> {
        policies::read(&self.policies).context("--policy")
    }

    pub fn kubectl(&self) -> io::Result<Kubectl> {
        self.kubectl_of(self.live.cluster.context())
    }

    /// The variable may have been set for this one command, so the printed ones repeat it.
    pub fn kubectl_of(&self, context: Option<&str>) -> io::Result<Kubectl> {
        // Commands about a gathering are for whoever has its cluster.
        if self.gathered.is_some() {
            return Ok(Kubectl::default());
        }
        let paths: Vec<_> = match &self.live.cluster.kubeconfig {
            Some(path) => vec![path.clone()],
            None => env::split_paths(&env::var_os("KUBECONFIG").unwrap_or_default()).collect(),
        };
        let paths = paths.iter().filter(|path| path.exists()).map(path::absolute);
        Ok(Kubectl::new(&paths.collect::<io::Result<Vec<PathBuf>>>()?, context))
    }

    /// For a command that takes paths, and was given none.
    pub async fn cluster_in_place_of_files(&self) -> anyhow::Result<ConnectedCluster> {
        if let Some(gathered) = &self.gathered {
            return Ok(gathered.clone());
        }
        ensure!(!self.offline, "with no PATH this reads a cluster: name a file, or drop --offline");
        let flags = &self.live.cluster;
        let Some(connection) = flags.connection().await? else {
            bail!("{}. Without a cluster, name a file and add --offline", no_kubeconfig());
        };
        ConnectedCluster::read(connection, flags).await
    }

    /// For a command that acts on the cluster, and so reads it even with an inventory or offline.
    pub async fn cluster_and_engine(&self) -> anyhow::Result<(ConnectedCluster, Engine)> {
        let cluster = match &self.gathered {
            Some(cluster) => cluster.clone(),
            None => self.live.connect().await?,
        };
        self.refuse_foreign_inventory(&*cluster.view)?;
        let ConfiguredEngine { engine, read_failures, stale_inventory, .. } =
            EngineBuilder::new(self)?.live(&cluster);
        stale_inventory.iter().for_each(output::warn);
        read_failures.iter().for_each(|why| output::warn(&why.detail));
        Ok((cluster, engine))
    }

    /// Fails if there are inventories, and each is of another cluster.
    pub fn refuse_foreign_inventory(&self, cluster: &dyn ClusterView) -> anyhow::Result<()> {
        let (info, files) = (cluster.info(), self.read_inventories()?);
        let Some((own, file)) = info.infra_id.as_deref().zip(files.first()) else { return Ok(()) };
        ensure!(
            files.iter().any(|file| file.infra_id().is_none_or(|recorded| recorded == own)),
            "the cluster is {}, but the inventory {} is of {}",
            quoted(own),
            file.path.display(),
            quoted(file.infra_id().unwrap_or_default())
        );
        Ok(())
    }

    /// Set for `check`, it must not answer a question about the cloud as it is now.
    pub fn ignore_inventory_variable(&mut self) {
        let from_variable = env::var_os("MACHINEGUARD_INVENTORY").map(PathBuf::from);
        self.inventories.retain(|path| Some(path) != from_variable.as_ref());
    }

    pub async fn client(&self) -> anyhow::Result<Option<Client>> {
        if self.offline { Ok(None) } else { Ok(self.live.cluster.client().await?) }
    }

    /// The live cluster that manifests are judged against, if any.
    pub async fn cluster_for_files(&self) -> anyhow::Result<Option<ConnectedCluster>> {
        let flags = &self.live.cluster;
        // An inventory is for where there are no credentials, so a kubeconfig that merely lies
        // about is not used with one.
        let named = flags.kubeconfig.is_some() || flags.context().is_some();
        if self.offline || (!self.inventories.is_empty() && !named) {
            return Ok(None);
        }
        let Some(connection) = flags.connection().await? else { return Ok(None) };
        ConnectedCluster::read(connection, flags).await.map(Some).map_err(advise_no_cluster)
    }

    /// What answers a server in place of the real cloud, if anything.
    pub fn cloud_substitute(&self) -> anyhow::Result<Option<Clouds>> {
        let Some(file) = self.read_inventories()?.pop() else {
            return Ok(self.offline.then_some(Clouds::Offline));
        };
        file.stale.iter().for_each(output::warn);
        Ok(Some(Clouds::Inventory(file.inventory)))
    }
}

/// An expired login has a better remedy.
fn advise_no_cluster(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<machineguard_cluster::Error>() {
        None | Some(machineguard_cluster::Error::Unauthorized) => error,
        Some(_) => anyhow!("{error:#}; use --offline or --inventory to check without the cluster"),
    }
}

impl LiveSources {
    pub async fn connect(&self) -> anyhow::Result<ConnectedCluster> {
        ConnectedCluster::read(self.cluster.required_connection().await?, &self.cluster).await
    }

    /// Without a cluster, it asks with the user's own credentials.
    pub fn engine(&self, cluster: Option<&ConnectedCluster>) -> Engine {
        let view = match cluster {
            Some(cluster) => Arc::clone(&cluster.view) as Arc<dyn ClusterView>,
            None => self.described_cluster(ClusterInfo::default()),
        };
        let ambient = self.credentials(cluster.map(|cluster| &cluster.client));
        Engine::new(view, self.clouds(ambient), Settings::default())
    }

    /// The cluster's Secrets, unless there is no cluster or the user's own are asked for.
    pub fn credentials(&self, client: Option<&Client>) -> Ambient {
        if self.ambient_credentials || client.is_none() { Ambient::Always } else { Ambient::Never }
    }

    pub fn clouds(&self, ambient: Ambient) -> Clouds {
        Clouds::Live { providers: clouds::providers(&self.cloud), ambient }
    }

    /// A cluster of which only `known` and the flags are known.
    pub fn described_cluster(&self, known: ClusterInfo) -> Arc<dyn ClusterView> {
        let info = Arc::new(self.cluster.complete(known));
        Arc::new(FixedCluster { info, ..FixedCluster::default() })
    }

    pub fn claim_source<'a>(&'a self, client: &'a Client) -> ClusterClaimSource<'a> {
        ClusterClaimSource { client, namespaces: &self.cluster.namespaces }
    }
}
