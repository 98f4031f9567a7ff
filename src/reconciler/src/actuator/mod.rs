//! The job of the stock `machine-controller` container: one Machine, one instance.
//!
//! [`step`] decides, [`tasks`] acts, [`visit`] alternates the two for one Machine, [`term`] visits
//! all of a namespace's, and [`post`] starts and ends terms by the stock controller's Lease.

mod draft;
mod drain;
mod post;
mod step;
mod tasks;
mod term;
#[cfg(test)]
mod tests;
mod user_data;
mod visit;

use std::time::Duration;

use futures::future::join_all;
use kube::Client;
use machineguard_model::Platform;
use machineguard_process::flags::duration;
use prometheus_client::registry::Registry;

use self::post::{Metrics, Post};
use crate::args::Args;
use crate::context::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    Off,
    /// Only while the stock controller is dead and Machines wait
    Standby,
    /// Where there is no stock controller
    Always,
}

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Actuator")]
pub struct ActuatorArgs {
    /// When to create and delete instances in the stock machine controller's place
    #[arg(long, env = "MACHINEGUARD_ACTUATOR", value_name = "MODE", default_value = "off")]
    pub actuator: Mode,

    /// How long a Machine must have waited, and a missing Lease been missing, before standby acts
    #[arg(long, env = "MACHINEGUARD_STANDBY_AFTER", value_name = "DURATION", default_value = "5m", value_parser = duration)]
    pub standby_after: Duration,

    /// How long standby keeps the Lease for a Machine that makes no progress; the bound of --once
    #[arg(long, env = "MACHINEGUARD_ACTUATOR_PATIENCE", value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub actuator_patience: Duration,

    /// How long a new instance may be invisible before it counts as gone
    #[arg(long, env = "MACHINEGUARD_INSTANCE_GRACE", value_name = "DURATION", default_value = "2m", value_parser = duration)]
    pub instance_grace: Duration,
}

pub struct Actuator {
    posts: Vec<Post>,
}

impl Actuator {
    pub fn new(client: &Client, args: &Args, registry: &mut Registry) -> Self {
        let metrics = Metrics::register(registry);
        let posts = args.cluster.namespaces.iter().flat_map(|namespace| {
            Platform::ALL.map(|cloud| Post::new(client, namespace, cloud, args, &metrics))
        });
        Self { posts: posts.collect() }
    }

    /// Nothing is spawned, so dropping this future stops all work at once.
    pub async fn forever(&mut self, cx: &Context) {
        join_all(self.posts(cx).map(|post| post.forever(cx))).await;
    }

    /// Whether all that could be done was done.
    pub async fn once(&mut self, cx: &Context) -> bool {
        let outcomes = join_all(self.posts(cx).map(|post| post.once(cx))).await;
        self.release().await;
        for error in outcomes.iter().filter_map(|outcome| outcome.as_ref().err()) {
            tracing::error!(error = format!("{error:#}"), "the actuator did not finish");
        }
        outcomes.iter().all(Result::is_ok)
    }

    pub async fn release(&mut self) {
        join_all(self.posts.iter_mut().map(Post::release)).await;
    }

    /// Those of the cluster's cloud, or of every cloud if the cluster names none.
    fn posts(&mut self, cx: &Context) -> impl Iterator<Item = &mut Post> {
        let own = cx.engine.view().info().platform;
        self.posts.iter_mut().filter(move |post| {
            post.scope.args.actuator != Mode::Off
                && own.is_none_or(|own| own == post.scope.platform)
        })
    }
}
