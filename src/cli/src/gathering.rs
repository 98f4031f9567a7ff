//! `--from`: a gathering in place of a cluster.

use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use machineguard_cloud::inventory::{self, Inventory};
use machineguard_cluster::Connection;
use machineguard_gathering::{Gathering, Tool};
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::text::quoted;
use serde::Serialize;

use crate::connected_cluster::ConnectedCluster;
use crate::output;
use crate::setup::Sources;

#[derive(clap::Args)]
pub struct GatheringArgs {
    /// Read this must-gather, `oc adm inspect` folder or Insights archive, and contact no cluster
    /// and no cloud; a folder or a .tar.gz
    #[arg(long, value_name = "FOLDER", help_heading = "Cluster")]
    from: Option<PathBuf>,
}

/// How a report names a gathering.
#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GatheringName {
    pub path: String,
    tool: Tool,
    time: Timestamp,
    time_is_estimated: bool,
    inventory: Option<String>,
}

impl GatheringArgs {
    /// With `--from`, sources whose cluster is the gathering, and whose cloud is an inventory or none.
    pub async fn apply(&self, mut sources: Sources) -> anyhow::Result<Sources> {
        let Some(path) = &self.from else { return Ok(sources) };
        refuse_live_flags(&sources)?;
        let flags = sources.live.cluster.clone();
        let gathering = Gathering::open(path, &flags.namespaces)
            .with_context(|| format!("--from {}", path.display()))?;
        let found =
            sources.inventories.is_empty().then(|| gathering.inventory(inventory::MAX_BYTES));
        let Gathering { tool, time, is_time_estimated, masked, .. } = gathering;

        let connection = Connection { client: gathering.into_client(), context: None };
        let mut cluster = ConnectedCluster::read(connection, &flags).await?;
        cluster.now = time;
        cluster.read_failures.extend(masked.map(|what| Unknown::new(Cause::NotCovered, what)));
        if let Some((inner, bytes)) = found.flatten() {
            adopt_inventory(&mut sources, &path.join(inner), bytes, &cluster);
        }
        let shown = |path: &Path| path.display().to_string();
        cluster.name.gathering = Some(GatheringName {
            path: shown(path),
            tool,
            time: Timestamp::from_second(time.as_second())?,
            time_is_estimated: is_time_estimated,
            inventory: sources.inventories.first().map(|path| shown(path)),
        });
        Ok(Sources { offline: true, gathered: Some(cluster), ..sources })
    }
}

/// What a variable sets is for every command, and contradicts none.
fn refuse_live_flags(sources: &Sources) -> anyhow::Result<()> {
    let (live, cluster) = (&sources.live, &sources.live.cluster);
    let flags = [
        ("--kubeconfig", "MACHINEGUARD_KUBECONFIG", cluster.kubeconfig.is_some()),
        ("--context", "MACHINEGUARD_CONTEXT", cluster.context().is_some()),
        ("--ambient-credentials", "MACHINEGUARD_AMBIENT_CREDENTIALS", live.ambient_credentials),
    ];
    for (flag, variable, is_set) in flags {
        if is_set && env::var_os(variable).is_none() {
            bail!("--from contacts no cluster and no cloud, so leave out {flag}");
        }
    }
    ensure!(
        sources.inventories.len() < 2,
        "a gathering is of one cluster, so give one --inventory"
    );
    Ok(())
}

/// Nobody named this file, so it is no error if it is something else, or another cluster's.
fn adopt_inventory(
    sources: &mut Sources,
    path: &Path,
    bytes: std::io::Result<Vec<u8>>,
    cluster: &ConnectedCluster,
) {
    let read = || {
        let inventory = Inventory::parse(&bytes?)?;
        if let Some((own, recorded)) =
            cluster.name.infra_id.as_ref().zip(inventory.infra_id.as_ref())
        {
            ensure!(own == recorded, "it is of cluster {}", quoted(recorded));
        }
        anyhow::Ok(inventory)
    };
    match read() {
        Ok(inventory) => {
            sources.inventory_cache.insert(path, inventory);
            sources.inventories.push(path.to_owned());
        }
        Err(error) => {
            output::warn(format!("{} is not used as the inventory: {error:#}", path.display()));
        }
    }
}

/// `must-gather mg.tar.gz of 2024-05-01T10:00:00Z, with no inventory`.
impl fmt::Display for GatheringName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tool = match self.tool {
            Tool::MustGather => "must-gather",
            Tool::Inspect => "gathering",
            Tool::Insights => "Insights archive",
        };
        let about = if self.time_is_estimated { "about " } else { "" };
        write!(out, "{tool} {} of {about}{}, with ", self.path, self.time)?;
        match &self.inventory {
            Some(path) => write!(out, "the inventory {path}"),
            None => out.write_str("no inventory"),
        }
    }
}
