//! Which clusters and manifests are searched for the users of images.

use anyhow::{bail, ensure};
use futures::{StreamExt, stream};
use machineguard_engine::ClusterView;
use machineguard_operations::images::{Catalog, Extent, Source};
use machineguard_operations::impact::Category;

use super::Args;
use crate::cluster_name::ClusterName;
use crate::engines::EngineBuilder;
use crate::fleet::Clusters;
use crate::fleet::logins::CONCURRENCY;
use crate::impact::files::{self, Found, Part};
use crate::impact::survey_cluster;
use crate::project::Project;
use crate::setup::{ConnectedCluster, Sources};

#[derive(Default)]
pub struct Examined {
    pub sources: Vec<Source>,
    pub unsearched: Vec<String>,
    /// Those that were searched.
    pub clusters: Vec<ClusterName>,
    /// How many were read, if there are manifests.
    pub files: Option<usize>,
    /// Whether a context that the user did not name could not be searched.
    pub has_silent_context: bool,
}

pub async fn examine(
    Args { paths, sources, project, fleet, .. }: &Args,
) -> anyhow::Result<Examined> {
    let mut examined = Examined::default();
    if paths.is_empty() {
        let mut clusters = fleet.clusters_for_files(sources).await?;
        let flags = &sources.live.cluster;
        if clusters.count() == 0 {
            ensure!(!sources.offline, "--offline contacts no cluster, so give --manifests");
            clusters
                .reached
                .push(ConnectedCluster::read(flags.required_connection().await?, flags).await?);
        }
        examined.add_clusters(&clusters, sources).await?;
    } else {
        let project = Project::open(paths, project, sources, fleet).await?;
        examined.add_clusters(&project.clusters, sources).await?;
        examined.add_manifests(&project).await;
    }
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
        let platform = current.and_then(|it| it.view.info().platform);
        // A cluster on another kind of cloud cannot use these images.
        let matters = |it: &&ConnectedCluster| {
            let info = it.view.info();
            is_asked_about(&it.name)
                || platform.is_none()
                || info.infra_id.is_none()
                || info.platform == platform
        };
        let builder = EngineBuilder::new(sources)?;
        let read = async |cluster: &ConnectedCluster| {
            let is_asked_about = is_asked_about(&cluster.name);
            let survey =
                survey_cluster(cluster, &builder, sources, Category::Image, is_asked_about);
            let source = match survey.await {
                Ok(survey) => Ok(Source {
                    catalog: Catalog::read(survey).await,
                    context: cluster.name.context.clone(),
                    is_cluster: true,
                    extent: if is_asked_about { Extent::OwnAndUsed } else { Extent::None },
                }),
                Err(error) => Err(format!("{error:#}")),
            };
            (cluster.name.clone(), source)
        };
        let reached = stream::iter(clusters.reached.iter().filter(matters)).map(read);
        let reached: Vec<_> = reached.buffered(CONCURRENCY).collect().await;
        let unreachable = clusters.unreachable.iter().cloned().map(|(name, why)| (name, Err(why)));
        let is_about_one = clusters.current.is_some() || clusters.count() == 1;
        for (name, source) in reached.into_iter().chain(unreachable) {
            match source {
                Ok(source) => {
                    self.sources.push(source);
                    self.clusters.push(name);
                }
                Err(why) if is_about_one && is_asked_about(&name) => bail!(why),
                Err(why) => {
                    self.has_silent_context |= !is_asked_about(&name);
                    self.unsearched
                        .push(format!("context {}: {why}", name.context.unwrap_or_default()));
                }
            }
        }
        Ok(())
    }

    async fn add_manifests(&mut self, project: &Project) {
        let stand_alone = project.clusters.count() == 0;
        let extent = if stand_alone { Extent::OwnAndUsed } else { Extent::Used };
        let Found { files, parts } = files::survey(project, Category::Image, stand_alone).await;
        self.files = Some(files);
        for Part { surveys, unsearched, .. } in parts {
            self.unsearched.extend(unsearched);
            for survey in surveys {
                let catalog = Catalog::read(survey).await;
                self.sources.push(Source { catalog, context: None, is_cluster: false, extent });
            }
        }
    }
}
