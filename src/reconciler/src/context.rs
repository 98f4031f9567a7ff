//! What every job works with.

use std::sync::Arc;

use kube::Client;
use machineguard_cluster::{Follow, LiveCluster};
use machineguard_engine::{Ambient, Clouds, Engine, Settings};

use crate::args::Args;
use crate::clouds;
use crate::events::Recorder;

pub struct Context {
    pub client: Client,
    pub cluster: Arc<LiveCluster>,
    pub engine: Engine,
    /// The Machine API namespaces.
    pub namespaces: Vec<String>,
    pub events: Recorder,
}

impl Context {
    pub async fn new(client: &Client, args: &Args) -> Result<Self, machineguard_cluster::Error> {
        let follow = if args.once { Follow::Once } else { Follow::Changes };
        let cluster = Arc::new(LiveCluster::start(client, &args.cluster, follow).await?);
        let ambient =
            if args.ambient_credentials { Ambient::ForUnnamedSecrets } else { Ambient::Never };
        let clouds = Clouds::Live { providers: clouds::providers(&args.cloud), ambient };
        Ok(Self {
            client: client.clone(),
            engine: Engine::new(Arc::<LiveCluster>::clone(&cluster), clouds, Settings::default()),
            cluster,
            namespaces: args.cluster.namespaces.clone(),
            events: Recorder::new(client.clone()),
        })
    }
}
