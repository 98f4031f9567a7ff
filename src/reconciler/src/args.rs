use std::net::SocketAddr;
use std::time::Duration;

use machineguard_cluster::ClusterArgs;
use machineguard_process::flags::{CloudArgs, address, duration};
use tracing::level_filters::LevelFilter;

use crate::actuator::ActuatorArgs;
use crate::jobs::hosted::HostedArgs;
use crate::jobs::orphans::OrphanArgs;

/// Audits and heals the OpenShift Machines that a cluster already has. By default it deletes nothing.
#[derive(clap::Parser)]
#[command(name = "machineguard-reconciler", version, max_term_width = 100)]
pub struct Args {
    /// Make one pass of every job, with no election, and exit: 1 if a job failed
    #[arg(long, env = "MACHINEGUARD_ONCE")]
    pub once: bool,

    /// The time between passes
    #[arg(long, env = "MACHINEGUARD_INTERVAL", value_name = "DURATION", default_value = "5m", value_parser = a_second_or_more)]
    pub interval: Duration,

    /// Publish openreports.io Reports, where that CRD exists
    #[arg(long, env = "MACHINEGUARD_REPORTS", value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set)]
    pub reports: bool,

    /// Give our annotation to Machines that lack it
    #[arg(long, env = "MACHINEGUARD_BACKFILL", value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set)]
    pub backfill: bool,

    /// How long a Machine may take to provision or to go before it counts as stuck
    #[arg(long, env = "MACHINEGUARD_STUCK_AFTER", value_name = "DURATION", default_value = "15m", value_parser = duration)]
    pub stuck_after: Duration,

    /// Read pods and disruption budgets in every namespace, to say what holds a drain
    #[arg(long, env = "MACHINEGUARD_INSPECT_PODS", value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set)]
    pub inspect_pods: bool,

    /// Delete a MachineSet's failed or stuck worker whose instance is gone, if the set can replace it
    #[arg(long, env = "MACHINEGUARD_REPLACE_FAILED_WORKERS")]
    pub replace_failed_workers: bool,

    /// The least time between two such deletions in a namespace
    #[arg(long, env = "MACHINEGUARD_REPLACE_PAUSE", value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub replace_pause: Duration,

    /// Where to serve /healthz, /readyz and /metrics, over plain HTTP
    #[arg(long, env = "MACHINEGUARD_ADMIN_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8082", value_parser = address)]
    pub admin_listen: SocketAddr,

    /// Where replicas elect a leader [default: the pod's, or the kubeconfig context's]
    #[arg(long, env = "MACHINEGUARD_LEASE_NAMESPACE", value_name = "NAME")]
    pub lease_namespace: Option<String>,

    /// The Lease that replicas compete for
    #[arg(long, env = "MACHINEGUARD_LEASE_NAME", value_name = "NAME", default_value = crate::NAME)]
    pub lease_name: String,

    /// How long a silent leader keeps its place
    #[arg(long, env = "MACHINEGUARD_LEASE_DURATION", value_name = "DURATION", default_value = "60s", value_parser = a_second_or_more)]
    pub lease_duration: Duration,

    /// How long the API server may leave a request unanswered
    #[arg(long, env = "MACHINEGUARD_REQUEST_TIMEOUT", value_name = "DURATION", default_value = "20s", value_parser = a_second_or_more)]
    pub request_timeout: Duration,

    /// Use this process's own cloud credentials for a spec whose Secret has no name
    #[arg(long, env = "MACHINEGUARD_AMBIENT_CREDENTIALS")]
    pub ambient_credentials: bool,

    /// error, warn, info, debug or trace
    #[arg(long, env = "MACHINEGUARD_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,

    #[command(flatten)]
    pub actuator: ActuatorArgs,

    #[command(flatten)]
    pub orphans: OrphanArgs,

    #[command(flatten)]
    pub hosted: HostedArgs,

    #[command(flatten)]
    pub cluster: ClusterArgs,

    #[command(flatten)]
    pub cloud: CloudArgs,
}

fn a_second_or_more(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|duration| duration.as_secs() > 0).ok_or("expected at least 1s")
}
