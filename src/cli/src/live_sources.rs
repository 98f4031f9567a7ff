//! The real cloud and the cluster's objects, for commands that no recording may answer.

use std::sync::Arc;

use kube::Client;
use machineguard_cluster::{ClusterArgs, Follow, LiveCluster};
use machineguard_engine::{Ambient, Clouds, Engine, FixedCluster, Settings};
use machineguard_model::{ClusterInfo, Object};
use machineguard_operations::leaks::ClusterClaimSource;
use machineguard_process::flags::CloudArgs;

use crate::clouds::CredentialArgs;

#[derive(clap::Args)]
pub struct LiveSources {
    #[command(flatten)]
    pub cluster: ClusterArgs,

    #[command(flatten)]
    credentials: CredentialArgs,

    #[command(flatten)]
    cloud: CloudArgs,
}

impl LiveSources {
    /// Without a cluster there are no objects, and the engine has the user's own credentials.
    pub async fn open(&self) -> anyhow::Result<(Engine, Option<Vec<Object>>)> {
        let Some(client) = self.cluster.client().await? else {
            return Ok((own_engine(&self.cluster, &self.cloud), None));
        };
        let engine = self.cluster_engine(&client).await?;
        let claim_source =
            ClusterClaimSource { client: &client, namespaces: &self.cluster.namespaces };
        let objects = claim_source.objects(&engine.view().info()).await?;
        Ok((engine, Some(objects)))
    }

    /// With the credentials that each spec names, unless the user's own are asked for.
    pub async fn cluster_engine(&self, client: &Client) -> anyhow::Result<Engine> {
        let view = LiveCluster::start(client, &self.cluster, Follow::Once).await?;
        let clouds = live(&self.cloud, self.credentials.ambient());
        Ok(Engine::new(Arc::new(view), clouds, Settings::default()))
    }
}

/// With the user's own credentials, for a cluster of which only the flags are known.
pub fn own_engine(cluster: &ClusterArgs, cloud: &CloudArgs) -> Engine {
    let info = Arc::new(cluster.complete(ClusterInfo::default()));
    let view = Arc::new(FixedCluster { info, ..FixedCluster::default() });
    Engine::new(view, live(cloud, Ambient::Always), Settings::default())
}

fn live(cloud: &CloudArgs, ambient: Ambient) -> Clouds {
    Clouds::Live { providers: crate::clouds::providers(cloud), ambient }
}
