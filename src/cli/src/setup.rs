//! From flags to an engine: which cluster, and which source of cloud facts.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use kube::Client;
use machineguard_cloud::inventory::Inventory;
use machineguard_cluster::{ClusterArgs, Follow, LiveCluster};
use machineguard_engine::policy::Policies;
use machineguard_engine::{Ambient, Clouds, ClusterView, Engine, FixedCluster, Settings};
use machineguard_model::ClusterInfo;
use machineguard_model::facts::Unknown;
use machineguard_model::text::quoted;
use machineguard_process::flags::CloudArgs;

use crate::clouds::CredentialArgs;

#[derive(Clone, Debug, clap::Args)]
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
        value_parser = crate::inventory_age::parse_limit
    )]
    inventory_max_age: jiff::SignedDuration,

    /// Contact no cluster and no cloud
    #[arg(long, env = "MACHINEGUARD_OFFLINE")]
    pub offline: bool,

    #[command(flatten)]
    pub cluster: ClusterArgs,

    #[command(flatten)]
    credentials: CredentialArgs,

    #[command(flatten)]
    cloud: CloudArgs,
}

/// An engine, and what keeps it from judging as the admission server does.
pub struct Judge {
    pub engine: Engine,
    /// Whose credentials it asks the cloud with. `None` if it is not meant to ask.
    pub asks_as: Option<Ambient>,
    /// What could not be read from the cluster, and bears on every verdict.
    pub read_failures: Vec<Unknown>,
    pub stale_inventory: Option<String>,
}

impl Sources {
    pub fn namespace(&self) -> &str {
        self.cluster.namespace()
    }

    pub fn ambient_credentials(&self) -> bool {
        self.credentials.ambient_credentials
    }

    pub fn policies(&self) -> anyhow::Result<Policies> {
        crate::policies::read(&self.policies)
    }

    /// For a command that acts on the cluster, and so reads it even with an inventory.
    pub async fn cluster_and_engine(&self) -> anyhow::Result<(Client, Engine)> {
        let client = self.client().await?;
        let client =
            client.context("this needs a cluster; give --kubeconfig, and not --offline")?;
        let judge = self.judge_on(Some(&client)).await?;
        for why in judge.read_failures {
            anstream::eprintln!("warning: {}", why.detail);
        }
        Ok((client, judge.engine))
    }

    pub async fn client(&self) -> anyhow::Result<Option<Client>> {
        if self.offline { Ok(None) } else { Ok(self.cluster.client().await?) }
    }

    pub async fn client_for_files(&self) -> anyhow::Result<Option<Client>> {
        // An inventory is for where there are no credentials, so a kubeconfig that merely lies
        // about is not used with one.
        let named = self.cluster.kubeconfig.is_some() || self.cluster.context.is_some();
        if self.inventory.is_some() && !named { Ok(None) } else { self.client().await }
    }

    /// With the cluster's credentials or, where there is no cluster, the user's own.
    pub async fn judge_on(&self, client: Option<&Client>) -> anyhow::Result<Judge> {
        let policies = self.policies()?;
        let mut read_failures = Vec::new();
        let (view, ambient): (Arc<dyn ClusterView>, _) = match client {
            Some(client) => {
                let cluster = LiveCluster::start(client, &self.cluster, Follow::Once).await?;
                let snapshot = cluster.policy_watch().current();
                read_failures.extend(snapshot.unreadable.as_ref().map(|why| {
                    let detail = format!("the cluster's policies are not applied: {}", why.detail);
                    Unknown::new(why.cause, detail)
                }));
                read_failures.extend(cluster.unreported_failures());
                for (name, _) in snapshot.stored.iter().filter(|(_, it)| it.compiled.is_err()) {
                    anstream::eprintln!(
                        "warning: the cluster's MachinePolicy {} is invalid, and ignored",
                        quoted(name)
                    );
                }
                (Arc::new(cluster), self.credentials.ambient())
            }
            None => (self.described_cluster(ClusterInfo::default()), Ambient::Always),
        };
        let clouds = self.clouds(ambient)?;
        let stale_inventory = match &clouds {
            Clouds::Inventory(it) => crate::inventory_age::warning(it, self.inventory_max_age),
            Clouds::Offline | Clouds::Live { .. } => None,
        };
        let asks_as = matches!(clouds, Clouds::Live { .. }).then_some(ambient);
        let engine = Engine::new(view, clouds, Settings::default()).with_policies(policies);
        Ok(Judge { engine, asks_as, read_failures, stale_inventory })
    }

    /// A cluster of which only `known` and the flags are known.
    pub fn described_cluster(&self, known: ClusterInfo) -> Arc<dyn ClusterView> {
        Arc::new(FixedCluster {
            info: Arc::new(self.cluster.complete(known)),
            ..FixedCluster::default()
        })
    }

    pub fn clouds(&self, ambient: Ambient) -> anyhow::Result<Clouds> {
        Ok(match &self.inventory {
            Some(path) => {
                let inventory = read_inventory(path)
                    .with_context(|| format!("inventory {}", path.display()))?;
                crate::inventory_age::warn_if_older(&inventory, self.inventory_max_age);
                Clouds::Inventory(Arc::new(inventory))
            }
            None if self.offline => Clouds::Offline,
            None => Clouds::Live { providers: crate::clouds::providers(&self.cloud), ambient },
        })
    }
}

pub fn read_inventory(path: &Path) -> anyhow::Result<Inventory> {
    let mut bytes = Vec::new();
    // One byte past the limit is enough for the parser to refuse it.
    File::open(path)?
        .take(machineguard_cloud::inventory::MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(Inventory::parse(&bytes)?)
}
