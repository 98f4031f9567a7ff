//! What every job works with.

use std::sync::Arc;

use kube::Client;
use machineguard_cluster::LiveCluster;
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
    pub fn new(client: &Client, cluster: Arc<LiveCluster>, args: &Args) -> Self {
        let ambient =
            if args.ambient_credentials { Ambient::ForUnnamedSecrets } else { Ambient::Never };
        let clouds = Clouds::Live { providers: clouds::providers(&args.cloud), ambient };
        Self {
            client: client.clone(),
            engine: Engine::new(Arc::<LiveCluster>::clone(&cluster), clouds, Settings::default()),
            cluster,
            namespaces: args.cluster.namespaces.clone(),
            events: Recorder::new(client.clone(), &args.cluster.namespaces),
        }
    }
}
