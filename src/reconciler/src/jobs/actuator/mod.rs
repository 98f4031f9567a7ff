//! Stands in for the stock machine controller.
//!
//! [`contender`] competes for that controller's Lease, and runs a [`work_loop`] while it holds it.

mod contender;
mod work_loop;

use futures::future::join_all;
use kube::Client;
use machineguard_model::Platform;
use machineguard_operations::Context;
use prometheus_client::registry::Registry;

use self::contender::{LeaseContender, Metrics};
use crate::args::Args;

pub struct Actuator {
    contenders: Vec<LeaseContender>,
}

impl Actuator {
    pub fn new(client: &Client, args: &Args, registry: &mut Registry) -> Self {
        let metrics = Metrics::new(registry);
        let contenders = args.cluster.namespaces.iter().flat_map(|namespace| {
            Platform::ALL.map(|cloud| LeaseContender::new(client, namespace, cloud, args, &metrics))
        });
        Self { contenders: contenders.collect() }
    }

    /// Nothing is spawned, so dropping this future stops all work at once.
    pub async fn forever(&mut self, cx: &Context) {
        join_all(self.wanted(cx).map(|contender| contender.forever(cx))).await;
    }

    /// Whether all that could be done was done.
    pub async fn once(&mut self, cx: &Context) -> bool {
        let outcomes = join_all(self.wanted(cx).map(|contender| contender.once(cx))).await;
        self.release().await;
        for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
            tracing::error!(error = format!("{error:#}"), "the actuator did not finish");
        }
        outcomes.iter().all(Result::is_ok)
    }

    pub async fn release(&mut self) {
        join_all(self.contenders.iter_mut().map(LeaseContender::release)).await;
    }

    fn wanted(&mut self, cx: &Context) -> impl Iterator<Item = &mut LeaseContender> {
        let own = cx.cluster_info().platform;
        self.contenders.iter_mut().filter(move |contender| contender.is_wanted_on(own))
    }
}
