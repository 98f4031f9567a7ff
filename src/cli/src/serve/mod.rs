//! `machineguard serve`: start-up, in order, and shutdown.

mod args;
mod demo;
mod refresh;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, bail};
use kube::Client;
use machineguard_cluster::{ClusterArgs, LiveCluster, no_kubeconfig};
use machineguard_engine::{Ambient, ClusterView, Engine};
use machineguard_model::ClusterInfo;
use machineguard_process::Server;
use machineguard_process::admin::Admin;
use machineguard_process::tls::{Files, Tls};
use machineguard_webhook::{Metrics, Webhook, WorkerThread};
use tokio::net::TcpListener;

pub use args::Args;
use demo::Demo;

use crate::status::Status;

/// For the cloud and the watches. With one for each of a node's cores, memory would grow with those.
pub const WORKER_THREADS: usize = 2;

pub async fn run(args: Args) -> anyhow::Result<Status> {
    machineguard_process::logging::init(args.log_level);
    let terminated = machineguard_process::termination().context("cannot handle signals")?;
    let policies = crate::policies::compiled(&args.sources.policies()?);
    let admin = Admin::new();
    let demo = args.demo.then(Demo::new).transpose()?;
    let tls = tls(&args, demo.as_ref(), &admin).await?;

    // One thread answers thousands of reviews a second. Several would spend time on waking each other.
    let thread = WorkerThread::start("requests").context("cannot start a thread")?;
    let listener = thread.run(bind(args.listen, "--listen")).await??;
    let admin_listener = thread.run(bind(args.admin_listen, "--admin-listen")).await??;
    let (address, admin_address) = (listener.local_addr()?, admin_listener.local_addr()?);
    let _probes = thread.run(admin.serve(admin_listener));

    let Some(engine) = terminated.run_until_cancelled(engine(&args, &admin)).await else {
        return Ok(Status::Success);
    };
    let engine = Arc::new(engine?.with_policies(policies));
    engine.metrics().register(&mut admin.registry());
    if !args.refresh_interval.is_zero() {
        let namespaces = args.sources.live.cluster.namespaces.clone();
        refresh::start(&engine, namespaces, args.refresh_interval).await;
    }
    let metrics = Metrics::new(&mut admin.registry());
    let webhook = Webhook::new(engine, metrics, args.cloud_timeout);
    let router = webhook.context("cannot start a thread")?.router();
    let evicted = admin.evictions("webhook");
    let port = Server { listener, tls: Some(Arc::clone(&tls)), router, evicted };
    let server = thread.run(port.serve(terminated.clone(), args.shutdown_delay));
    tracing::info!(%address, %admin_address, version = env!("CARGO_PKG_VERSION"), "serving");
    if let Some(demo) = &demo {
        demo.print_examples(address, args.tls_cert.is_none());
    }
    let stopping = terminated.clone();
    admin.ready_unless(move || {
        stopping.is_cancelled().then_some("stopping").or(tls.not_ready_reason())
    });

    terminated.cancelled().await;
    tracing::info!(delay = ?args.shutdown_delay, "draining");
    server.await?;
    tracing::info!("stopped");
    Ok(Status::Success)
}

async fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address} ({flag})"))
}

async fn tls(args: &Args, demo: Option<&Demo>, admin: &Admin) -> anyhow::Result<Arc<Tls>> {
    match (args.tls_cert.clone().zip(args.tls_key.clone()), demo) {
        (Some((certificate, key)), _) => {
            let files = Files { certificate, key, client_ca: args.tls_client_ca.clone() };
            let pem = files.read().await?;
            let tls = Tls::new(&pem, &mut admin.registry())?;
            tokio::spawn(Arc::clone(&tls).watch(files, pem));
            Ok(tls)
        }
        (None, Some(demo)) => Ok(Tls::new(&demo.pem, &mut admin.registry())?),
        (None, None) => bail!("give --tls-cert and --tls-key, or try --demo"),
    }
}

async fn engine(args: &Args, admin: &Admin) -> anyhow::Result<Engine> {
    let live = &args.sources.live;
    if args.demo {
        let view = live.described_cluster(crate::demo::cluster());
        return Ok(Engine::new(view, crate::demo::clouds()?, args.settings()));
    }
    let substitute = args.sources.cloud_substitute()?;
    let view = match args.sources.client().await? {
        Some(client) => watch(&client, &live.cluster, admin).await,
        None if substitute.is_some() => live.described_cluster(ClusterInfo::default()),
        None => bail!("{}. --inventory and --offline serve without a cluster", no_kubeconfig()),
    };
    args.sources.refuse_foreign_inventory(&*view)?;
    let ambient =
        if live.ambient_credentials { Ambient::ForUnnamedSecrets } else { Ambient::Never };
    Ok(Engine::new(view, substitute.unwrap_or_else(|| live.clouds(ambient)), args.settings()))
}

async fn watch(client: &Client, args: &ClusterArgs, admin: &Admin) -> Arc<dyn ClusterView> {
    // A pod that waits, not ready, recovers sooner than one in a crash loop.
    let cluster = Arc::new(LiveCluster::watch(client, args));
    cluster.register(&mut admin.registry());
    let awaited = Arc::clone(&cluster);
    admin.explain_startup(move || awaited.not_ready_reason());
    cluster.ready().await;
    cluster
}
