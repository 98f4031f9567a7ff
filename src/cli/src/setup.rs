//! From flags to an engine: which cluster, and which source of cloud facts.

use std::path::{self, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, anyhow, ensure};
use clap::ArgAction;
use clap::builder::BoolishValueParser;
use jiff::Timestamp;
use kube::Client;
use machineguard_cluster::{CloudProxy, ClusterArgs, Connection, LiveCluster};
use machineguard_engine::{Ambient, Clouds, ClusterView, Engine, FixedCluster, Settings};
use machineguard_model::facts::Unknown;
use machineguard_model::names::DEFAULT_NAMESPACE;
use machineguard_model::text::quoted;
use machineguard_model::{ClusterInfo, Object};
use machineguard_operations::leaks::ClusterClaimSource;
use machineguard_operations::replace::Kubectl;
use machineguard_operations::tenant_objects::TenantObjects;
use machineguard_process::flags::{self, CloudArgs};

use crate::cluster_name::ClusterName;
use crate::engines::{ConfiguredEngine, EngineBuilder};
use crate::manifests::PolicyManifest;
use crate::{clouds, inventory, policies};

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

/// For `mut_arg("inventory", …)`, in a command that takes the objects of several clusters.
pub fn one_for_each_cluster(inventory: clap::Arg) -> clap::Arg {
    let help = "Answer from this recorded cloud instead of the real one; give one for each cluster";
    inventory.action(ArgAction::Append).help(help)
}

/// A cluster that has answered, as it was then.
#[derive(Clone)]
pub struct ConnectedCluster {
    pub client: Client,
    pub name: ClusterName,
    pub view: Arc<LiveCluster>,
    /// What could not be read, and bears on every verdict.
    pub read_failures: Vec<Unknown>,
    /// It has Cluster API or HyperShift in its place.
    pub lacks_machine_api: bool,
    /// Ages count from this: when it answered, or when it was gathered.
    pub now: Timestamp,
}

impl ConnectedCluster {
    pub async fn read(connection: Connection, args: &ClusterArgs) -> anyhow::Result<Self> {
        let Connection { client, context } = connection;
        let view =
            Arc::new(LiveCluster::read(&client, &args.for_command(), CloudProxy::Own).await?);
        let infra_id = view.info().infra_id.clone();
        let name = ClusterName { context, infra_id, ..ClusterName::default() };
        let lacks_machine_api =
            args.namespaces.is_empty() || view.tenant_api().stands_alone().await;
        let is_named = !args.tenant_namespaces.is_empty() || args.namespace() != DEFAULT_NAMESPACE;
        if lacks_machine_api && !is_named {
            view.read_namespace(client.default_namespace()).await;
        }
        let (read_failures, now) = (read_failures(&view), Timestamp::now());
        Ok(Self { client, name, view, read_failures, lacks_machine_api, now })
    }

    /// Those of the Machine API. Without it, a listing may be refused before it is found to be empty.
    pub async fn own_objects(&self, sources: &LiveSources) -> anyhow::Result<Vec<Object>> {
        if self.lacks_machine_api {
            return Ok(Vec::new());
        }
        Ok(sources.claim_source(&self.client).objects(&self.view.info()).await?)
    }

    /// The same with those of Cluster API and HyperShift, which `engine` links.
    pub async fn all_objects(
        &self,
        sources: &LiveSources,
        engine: &Engine,
    ) -> anyhow::Result<Vec<Object>> {
        let mut all = self.own_objects(sources).await?;
        let TenantObjects { objects, failures } =
            TenantObjects::read(self.view.tenant_api(), engine, &all).await;
        ensure!(failures.is_empty(), "{}", failures.join("; "));
        all.extend(objects);
        Ok(all)
    }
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

    /// For a command that acts on the cluster, and so reads it even with an inventory or offline.
    pub async fn cluster_and_engine(&self) -> anyhow::Result<(ConnectedCluster, Engine)> {
        let flags = &self.live.cluster;
        let cluster = match &self.gathered {
            Some(cluster) => cluster.clone(),
            None => ConnectedCluster::read(flags.required_connection().await?, flags).await?,
        };
        self.refuse_foreign_inventory(&*cluster.view)?;
        let ConfiguredEngine { engine, read_failures, stale_inventory, .. } =
            EngineBuilder::new(self)?.live(&cluster);
        stale_inventory.iter().for_each(|warning| inventory::warn(warning));
        read_failures.iter().for_each(|why| anstream::eprintln!("warning: {}", why.detail));
        Ok((cluster, engine))
    }

    /// For a command with one cluster, which another's inventory would misjudge.
    pub fn refuse_foreign_inventory(&self, cluster: &dyn ClusterView) -> anyhow::Result<()> {
        let info = cluster.info();
        for file in self.read_inventories()? {
            let Some((own, recorded)) = info.infra_id.as_deref().zip(file.infra_id()) else {
                continue;
            };
            ensure!(
                own == recorded,
                "the cluster is {}, but the inventory {} is of {}",
                quoted(own),
                file.path.display(),
                quoted(recorded)
            );
        }
        Ok(())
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
        file.stale.iter().for_each(|warning| inventory::warn(warning));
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
    pub async fn engine(&self, client: Option<&Client>) -> anyhow::Result<Engine> {
        let view = match client {
            Some(client) => Arc::new(
                LiveCluster::read(client, &self.cluster.for_command(), CloudProxy::Own).await?,
            ),
            None => self.described_cluster(ClusterInfo::default()),
        };
        Ok(Engine::new(view, self.clouds(self.credentials(client)), Settings::default()))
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

/// Also warns of the policies that were read, and are invalid.
fn read_failures(cluster: &LiveCluster) -> Vec<Unknown> {
    let policies = cluster.policy_watch().current();
    for (name, _) in policies.stored.iter().filter(|(_, it)| it.compiled.is_err()) {
        let name = quoted(name);
        anstream::eprintln!("warning: the cluster's MachinePolicy {name} is invalid, and ignored");
    }
    let unapplied = policies.unreadable.iter().map(|why| {
        Unknown::new(why.cause, format!("the cluster's policies are not applied: {}", why.detail))
    });
    unapplied.chain(cluster.unreported_failures()).collect()
}
