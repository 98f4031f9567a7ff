//! Which clusters and manifests are searched for the users of images.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use futures::future::join_all;
use futures::{StreamExt, stream};
use kube::Client;
use machineguard_cluster::no_kubeconfig;
use machineguard_engine::{Ambient, Clouds, ClusterView, Engine, Settings};
use machineguard_model::{Account, ClusterInfo, Platform};
use machineguard_operations::images::{Catalog, Extent, Gaps, Source};
use machineguard_operations::impact::{Category, Search};

use super::Args;
use crate::cluster_name::ClusterName;
use crate::connected_cluster::ConnectedCluster;
use crate::engines::EngineBuilder;
use crate::fleet::Clusters;
use crate::fleet::logins::CONCURRENCY;
use crate::inventory::{InventoryFile, StaleInventories};
use crate::project::Project;
use crate::setup::Sources;
use crate::surveys::cluster;
use crate::surveys::files::{self, Found, Part};

#[derive(Default)]
pub struct Examined {
    pub sources: Vec<Source>,
    pub gaps: Gaps,
    /// Those that were searched.
    pub clusters: Vec<ClusterName>,
    /// Those of them that may be on OpenStack, and whether the user asked about each.
    pub openstack_clients: Vec<(Client, bool)>,
    /// How many were read, if there are manifests.
    pub files: Option<usize>,
    pub stale_inventories: StaleInventories,
}

pub async fn examine(
    Args { paths, sources, project, fleet, .. }: &Args,
) -> anyhow::Result<Examined> {
    let mut examined = Examined::default();
    if paths.is_empty() {
        let mut clusters = fleet.clusters_for_files(sources).await?;
        let flags = &sources.live.cluster;
        if clusters.count() == 0
            && !sources.offline
            && let Some(connection) = flags.connection().await?
        {
            clusters.reached.push(ConnectedCluster::read(connection, flags).await?);
        }
        match clusters.count() {
            0 => examined.add_bare_clouds(sources).await?,
            _ => examined.add_clusters(&clusters, sources).await?,
        }
    } else {
        let project = Project::open(paths, project, sources, fleet).await?;
        examined.add_clusters(&project.clusters, sources).await?;
        examined.add_manifests(&project).await;
    }
    examined.stale_inventories.warn();
    Ok(examined)
}

impl Examined {
    async fn add_clusters(&mut self, clusters: &Clusters, sources: &Sources) -> anyhow::Result<()> {
        let is_asked_about = |name: &ClusterName| {
            clusters.current.as_ref().is_none_or(|current| {
                let contexts = name.context.iter().chain(&name.other_contexts);
                contexts.chain(&name.refused_contexts).any(|it| it == current)
            })
        };
        let current = clusters.reached.iter().find(|it| is_asked_about(&it.name));
        let place = |cluster: &ConnectedCluster| {
            let info = cluster.view.info();
            (info.platform, info.region.clone())
        };
        let own = current.map(place).filter(|(platform, _)| platform.is_some());
        // A cluster on another kind of cloud, or in another region of AWS, cannot use these images.
        let matters = |it: &&ConnectedCluster| {
            is_asked_about(&it.name)
                || it.name.infra_id.is_none()
                || own.as_ref().is_none_or(|own| *own == place(it))
        };
        let on_openstack = clusters.reached.iter().filter(matters);
        let on_openstack = on_openstack.filter(|it| place(it).0 != Some(Platform::Aws));
        self.openstack_clients
            .extend(on_openstack.map(|it| (it.client.clone(), is_asked_about(&it.name))));
        let builder = EngineBuilder::new(sources)?;
        let read = async |cluster: &ConnectedCluster| {
            let is_asked_about = is_asked_about(&cluster.name);
            let read = async {
                let Part { surveys, stale_inventories, .. } =
                    cluster::survey(cluster, &builder, sources, Category::Image, is_asked_about)
                        .await
                        .map_err(|error| format!("{error:#}"))?;
                let source = async |survey| Source {
                    catalog: Catalog::read(survey).await,
                    context: cluster.name.context.clone(),
                    is_cluster: true,
                    extent: if is_asked_about { Extent::OwnAndUsed } else { Extent::None },
                };
                Ok((join_all(surveys.into_iter().map(source)).await, stale_inventories))
            };
            (cluster.name.clone(), read.await)
        };
        let reached = stream::iter(clusters.reached.iter().filter(matters)).map(read);
        let reached: Vec<_> = reached.buffered(CONCURRENCY).collect().await;
        let unreachable = clusters.unreachable.iter().cloned().map(|(name, why)| (name, Err(why)));
        let is_about_one = clusters.current.is_some() || clusters.count() == 1;
        for (name, read) in reached.into_iter().chain(unreachable) {
            match read {
                Ok((sources, stale_inventories)) => {
                    self.sources.extend(sources);
                    self.stale_inventories.add(stale_inventories);
                    self.clusters.push(name);
                }
                Err(why) if is_about_one && is_asked_about(&name) => bail!(why),
                Err(why) => {
                    let context = name.context.as_deref().unwrap_or_default();
                    self.gaps.add(is_asked_about(&name), [format!("context {context}: {why}")]);
                }
            }
        }
        Ok(())
    }

    /// The inventories or, without any, the cloud of the user's own credentials.
    async fn add_bare_clouds(&mut self, sources: &Sources) -> anyhow::Result<()> {
        let namespace = sources.live.cluster.namespace();
        let mut clouds = Vec::new();
        for InventoryFile { inventory, stale, .. } in sources.read_inventories()? {
            self.stale_inventories.add(stale);
            clouds.push((inventory.accounts(namespace), Clouds::Inventory(inventory)));
        }
        let view = sources.live.described_cluster(ClusterInfo::default());
        if clouds.is_empty() {
            ensure!(!sources.offline, "--offline contacts no cloud, so give --inventory");
            let account = Account::of_installation(&view.info(), namespace).with_context(|| {
                format!("{}; or give --platform, to use your own credentials", no_kubeconfig())
            })?;
            clouds.push((vec![account], sources.live.clouds(Ambient::Always)));
        }
        for (accounts, clouds) in clouds {
            let engine = Engine::new(Arc::clone(&view), clouds, Settings::default());
            let mut search = Search::new(&engine, Category::Image);
            accounts.into_iter().for_each(|account| search.open_account(&Arc::new(account)));
            search.add_instances(false).await;
            let (catalog, extent) = (Catalog::read(search.finish()).await, Extent::OwnAndUsed);
            self.sources.push(Source { catalog, context: None, is_cluster: false, extent });
        }
        let gap = "Machines and sets: there is no cluster, and no --manifests";
        self.gaps.add(true, [gap.to_owned()]);
        Ok(())
    }

    async fn add_manifests(&mut self, project: &Project) {
        let stand_alone = project.clusters.count() == 0;
        let extent = if stand_alone { Extent::OwnAndUsed } else { Extent::Used };
        let Found { files, parts } = files::survey(project, Category::Image, stand_alone).await;
        self.files = Some(files);
        for Part { surveys, unsearched, stale_inventories, .. } in parts {
            self.stale_inventories.add(stale_inventories);
            self.gaps.add(true, unsearched);
            for survey in surveys {
                let catalog = Catalog::read(survey).await;
                self.sources.push(Source { catalog, context: None, is_cluster: false, extent });
            }
        }
    }
}
