//! From flags to an engine: which cluster, and which source of cloud facts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use kube::Client;
use machineguard_cluster::{CloudProxy, ClusterArgs, LiveCluster};
use machineguard_engine::policy::Policies;
use machineguard_engine::{Ambient, Clouds, ClusterView, Engine, FixedCluster, Settings};
use machineguard_model::ClusterInfo;
use machineguard_model::facts::Unknown;
use machineguard_model::text::quoted;
use machineguard_operations::leaks::ClusterClaimSource;
use machineguard_process::flags::{self, CloudArgs};

use crate::{clouds, inventory, policies};

#[derive(clap::Args)]
pub struct Sources {
    /// Answer from this recorded cloud instead of the real one
    #[arg(long, env = "MACHINEGUARD_INVENTORY", value_name = "FILE")]
    pub inventory: Option<PathBuf>,

    /// Apply the MachinePolicies in this file or folder, beside the cluster's; may be repeated
    #[arg(long = "policy", env = "MACHINEGUARD_POLICY", value_name = "FILE")]
    policies: Vec<PathBuf>,

    /// Warn about an inventory that was taken longer ago than this
    #[arg(
        long,
        env = "MACHINEGUARD_INVENTORY_MAX_AGE",
        default_value = "7d",
        value_name = "DURATION",
        value_parser = flags::unlimited_duration
    )]
    inventory_max_age: Duration,

    /// Contact no cluster and no cloud
    #[arg(long, env = "MACHINEGUARD_OFFLINE")]
    pub offline: bool,

    #[command(flatten)]
    pub live: LiveSources,
}

// All that a command takes if no inventory may answer for it.
#[derive(clap::Args)]
pub struct LiveSources {
    #[command(flatten)]
    pub cluster: ClusterArgs,

    /// Ask the cloud with your own AWS profile or clouds.yaml, not with the cluster's Secrets
    #[arg(long, env = "MACHINEGUARD_AMBIENT_CREDENTIALS", help_heading = "Cloud")]
    pub ambient_credentials: bool,

    #[command(flatten)]
    pub cloud: CloudArgs,
}

/// An engine, and what keeps it from judging as the admission server does.
pub struct ConfiguredEngine {
    pub engine: Engine,
    /// Whose credentials it asks the cloud with. `None` if it is not meant to ask.
    pub credentials: Option<Ambient>,
    /// What could not be read from the cluster, and bears on every verdict.
    pub read_failures: Vec<Unknown>,
    pub stale_inventory: Option<String>,
}

impl Sources {
    pub fn policies(&self) -> anyhow::Result<Policies> {
        policies::read(&self.policies)
    }

    /// For a command that acts on the cluster, and so reads it even with an inventory.
    pub async fn cluster_and_engine(&self) -> anyhow::Result<(Client, Engine)> {
        ensure!(!self.offline, "this needs a cluster, so leave out --offline");
        let client = self.live.cluster.required_client().await?;
        let ConfiguredEngine { engine, read_failures, .. } = self.engine(Some(&client)).await?;
        read_failures.iter().for_each(|why| anstream::eprintln!("warning: {}", why.detail));
        Ok((client, engine))
    }

    pub async fn client(&self) -> anyhow::Result<Option<Client>> {
        if self.offline { Ok(None) } else { Ok(self.live.cluster.client().await?) }
    }

    pub async fn client_for_files(&self) -> anyhow::Result<Option<Client>> {
        // An inventory is for where there are no credentials, so a kubeconfig that merely lies
        // about is not used with one.
        let named = self.live.cluster.kubeconfig.is_some() || self.live.cluster.context.is_some();
        if self.inventory.is_some() && !named { Ok(None) } else { self.client().await }
    }

    pub async fn engine(&self, client: Option<&Client>) -> anyhow::Result<ConfiguredEngine> {
        let policies = self.policies()?;
        let (substitute, stale_inventory) = self.cloud_substitute()?;
        let (engine, cluster) = self.live.build(client, substitute).await?;
        let asks_cloud = self.inventory.is_none() && !self.offline;
        Ok(ConfiguredEngine {
            engine: engine.with_policies(policies),
            credentials: asks_cloud.then(|| self.live.credentials(client)),
            read_failures: cluster.as_deref().map(read_failures).unwrap_or_default(),
            stale_inventory,
        })
    }

    /// What answers in place of the real cloud, if anything, and the warning if that is too old.
    pub fn cloud_substitute(&self) -> anyhow::Result<(Option<Clouds>, Option<String>)> {
        let Some(path) = &self.inventory else {
            return Ok((self.offline.then_some(Clouds::Offline), None));
        };
        let read =
            inventory::read(path).with_context(|| format!("inventory {}", path.display()))?;
        let warning = inventory::warn_if_older(&read, self.inventory_max_age);
        Ok((Some(Clouds::Inventory(Arc::new(read))), warning))
    }
}

impl LiveSources {
    pub async fn engine(&self, client: Option<&Client>) -> anyhow::Result<Engine> {
        Ok(self.build(client, None).await?.0)
    }

    async fn build(
        &self,
        client: Option<&Client>,
        substitute: Option<Clouds>,
    ) -> anyhow::Result<(Engine, Option<Arc<LiveCluster>>)> {
        let clouds = substitute.unwrap_or_else(|| self.clouds(self.credentials(client)));
        let engine = |view| Engine::new(view, clouds, Settings::default());
        let Some(client) = client else {
            return Ok((engine(self.described_cluster(ClusterInfo::default())), None));
        };
        let cluster = Arc::new(LiveCluster::read(client, &self.cluster, CloudProxy::Own).await?);
        Ok((engine(cluster.clone()), Some(cluster)))
    }

    /// The cluster's Secrets, unless there is no cluster or the user's own are asked for.
    fn credentials(&self, client: Option<&Client>) -> Ambient {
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
