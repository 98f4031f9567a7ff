//! The `machineguard-reconciler` binary: start-up, election and shutdown.

mod args;
mod clouds;
mod failures;
mod job;
mod jobs;
mod runner;
mod visit;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context as _;
use clap::CommandFactory;
use futures::future::join;
use kube::Client;
use machineguard_cluster::events::Recorder;
use machineguard_cluster::lease::Lease;
use machineguard_cluster::{CloudProxy, LiveCluster, with_timeout};
use machineguard_engine::{Ambient, Clouds, Engine, Settings};
use machineguard_operations::Context;
use machineguard_process::admin::Admin;
use machineguard_process::metrics::register;
use prometheus_client::metrics::gauge::Gauge;
use tokio::net::TcpListener;

use crate::args::Args;
use crate::jobs::actuator::Actuator;
use crate::runner::Runner;

const COULD_NOT_RUN: u8 = 2;

#[tokio::main]
async fn main() -> ExitCode {
    // Fails only if a provider is installed already.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let args: Args = machineguard_process::flags::parse(Args::command());
    machineguard_process::logging::init(args.log_level);
    run(&args).await.unwrap_or_else(|error| {
        tracing::error!(error = format!("{error:#}"), "cannot run");
        ExitCode::from(COULD_NOT_RUN)
    })
}

async fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let client = args.cluster.required_client().await?;
    let client = with_timeout(client, args.request_timeout);
    let admin = Admin::new();
    let jobs = jobs::all(args, &mut admin.registry());
    let runner = Runner::new(jobs, &mut admin.registry());
    let mut actuator = Actuator::new(&client, args, &mut admin.registry());
    if args.once {
        let cluster = LiveCluster::read(&client, &args.cluster, CloudProxy::Clusters).await?;
        let cx = context(&client, Arc::new(cluster), args);
        let (passed, acted) = join(runner.once(&cx), actuator.once(&cx)).await;
        return Ok(if passed && acted { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }

    let terminated = machineguard_process::termination().context("cannot handle signals")?;
    let listener = TcpListener::bind(args.admin_listen)
        .await
        .with_context(|| format!("cannot listen on {} (--admin-listen)", args.admin_listen))?;
    let admin_address = listener.local_addr()?;
    // Probes are answered until the process ends.
    tokio::spawn(Arc::clone(&admin).serve(listener));
    tracing::info!(%admin_address, version = env!("CARGO_PKG_VERSION"), "serving");

    let namespace = args.lease_namespace.as_deref().unwrap_or(client.default_namespace());
    let mut lease = Lease::new(&client, namespace, &args.lease_name, args.lease_duration);
    let leading: Gauge =
        register(&mut admin.registry(), "reconciler_leader", "1 while this replica leads");
    let cluster = Arc::new(LiveCluster::watch(&client, &args.cluster));
    let cx = context(&client, Arc::clone(&cluster), args);
    cx.engine.metrics().register(&mut admin.registry());
    cluster.register(&mut admin.registry());
    admin.explain_startup(move || cluster.not_ready_reason());
    let lead = async {
        // A pod that waits, not ready, recovers sooner than one in a crash loop.
        cx.cluster.ready().await;
        // A replica that waits its turn is ready too, or no rolling update could finish.
        admin.ready_unless(|| None);
        lease.acquire().await;
        leading.set(1);
        tracing::info!("leading");
        lease.hold(join(runner.forever(&cx, args.interval), actuator.forever(&cx))).await
    };
    if let Some(Err(lost)) = terminated.run_until_cancelled(lead).await {
        // What the jobs remember is void once another replica has acted, so start afresh.
        tracing::error!(error = %lost, "no longer the leader");
        return Ok(ExitCode::FAILURE);
    }
    actuator.release().await;
    lease.release().await;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

fn context(client: &Client, cluster: Arc<LiveCluster>, args: &Args) -> Context {
    let ambient =
        if args.ambient_credentials { Ambient::ForUnnamedSecrets } else { Ambient::Never };
    let clouds = Clouds::Live { providers: clouds::providers(&args.cloud), ambient };
    let (namespaces, tenants) = (args.cluster.namespaces.clone(), args.cluster.tenant_scope());
    let is_guarded =
        move |name: &str| namespaces.iter().any(|it| it == name) || tenants.covers_any(name);
    Context {
        client: client.clone(),
        engine: Engine::new(Arc::<LiveCluster>::clone(&cluster), clouds, Settings::default()),
        cluster,
        namespaces: args.cluster.namespaces.clone(),
        events: Recorder::new(client.clone(), is_guarded),
    }
}
