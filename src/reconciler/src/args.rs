//! The flags.

use std::net::SocketAddr;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use machineguard_cluster::{ClusterArgs, RECONCILER_NAME};
use machineguard_process::flags::{CloudArgs, address, duration};
use tracing::level_filters::LevelFilter;

/// Audits and heals the OpenShift Machines that a cluster already has. By default it deletes nothing.
#[derive(clap::Parser)]
#[command(name = RECONCILER_NAME, version, max_term_width = 100)]
pub struct Args {
    /// Make one pass of every job, with no election, and exit: 1 if a job failed
    #[arg(long, env = "MACHINEGUARD_ONCE", value_parser = BoolishValueParser::new())]
    pub once: bool,

    /// The time between passes
    #[arg(long, env = "MACHINEGUARD_INTERVAL", value_name = "DURATION", default_value = "5m", value_parser = a_second_or_more)]
    pub interval: Duration,

    /// Publish openreports.io Reports, where that CRD exists
    #[arg(long, env = "MACHINEGUARD_REPORTS", help_heading = "Machines", value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub reports: bool,

    /// Give our annotation to Machines that lack it
    #[arg(long, env = "MACHINEGUARD_BACKFILL", help_heading = "Machines", value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub backfill: bool,

    /// How long a Machine may take to provision or to go before it counts as stuck
    #[arg(long, env = "MACHINEGUARD_STUCK_AFTER", help_heading = "Machines", value_name = "DURATION", default_value = "15m", value_parser = duration)]
    pub stuck_after: Duration,

    /// Read pods and disruption budgets in every namespace, to say what holds a drain
    #[arg(long, env = "MACHINEGUARD_INSPECT_PODS", help_heading = "Machines", value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub inspect_pods: bool,

    /// Delete a MachineSet's failed or stuck worker whose instance is gone, if the set can replace it
    #[arg(long, env = "MACHINEGUARD_REPLACE_FAILED_WORKERS", help_heading = "Machines", value_parser = BoolishValueParser::new())]
    pub replace_failed_workers: bool,

    /// The least time between two such deletions in a namespace
    #[arg(long, env = "MACHINEGUARD_REPLACE_PAUSE", help_heading = "Machines", value_name = "DURATION", default_value = "10m", value_parser = duration)]
    pub replace_pause: Duration,

    /// Protect the images in use from deletion, and lift our protection from the rest
    #[arg(long, env = "MACHINEGUARD_PROTECT_IMAGES", help_heading = "Images", value_parser = BoolishValueParser::new())]
    pub protect_images: bool,

    /// The Secret, in the first --namespace, that may protect images [default: each spec's own]
    #[arg(
        long,
        env = "MACHINEGUARD_PROTECT_CREDENTIALS_SECRET",
        help_heading = "Images",
        value_name = "NAME"
    )]
    pub protect_credentials_secret: Option<String>,

    /// Where to serve /healthz, /readyz and /metrics, over plain HTTP
    #[arg(long, env = "MACHINEGUARD_ADMIN_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8082", value_parser = address)]
    pub admin_listen: SocketAddr,

    /// Where replicas elect a leader [default: the pod's, or the kubeconfig context's]
    #[arg(long, env = "MACHINEGUARD_LEASE_NAMESPACE", value_name = "NAME")]
    pub lease_namespace: Option<String>,

    /// The Lease that replicas compete for
    #[arg(long, env = "MACHINEGUARD_LEASE_NAME", value_name = "NAME", default_value = RECONCILER_NAME)]
    pub lease_name: String,

    /// How long a silent leader keeps its place
    #[arg(long, env = "MACHINEGUARD_LEASE_DURATION", value_name = "DURATION", default_value = "60s", value_parser = a_second_or_more)]
    pub lease_duration: Duration,

    /// How long the API server may leave a request unanswered
    #[arg(long, env = "MACHINEGUARD_REQUEST_TIMEOUT", value_name = "DURATION", default_value = "20s", value_parser = a_second_or_more)]
    pub request_timeout: Duration,

    /// Use this process's own cloud credentials for a spec whose Secret has no name
    #[arg(long, env = "MACHINEGUARD_AMBIENT_CREDENTIALS", help_heading = "Cloud", value_parser = BoolishValueParser::new())]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ActuatorMode {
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
    pub actuator: ActuatorMode,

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LeakAction {
    Report,
    Delete,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Orphans")]
pub struct OrphanArgs {
    /// What to do with cloud resources that nothing accounts for. --once never deletes
    #[arg(long, env = "MACHINEGUARD_ORPHANS", value_name = "ACTION", default_value = "report")]
    pub orphans: LeakAction,

    /// Younger resources are neither reported nor deleted
    #[arg(long, env = "MACHINEGUARD_ORPHAN_MIN_AGE", value_name = "DURATION", default_value = "1h", value_parser = duration)]
    pub orphan_min_age: Duration,

    /// How many successive sweeps must see an orphan before it is deleted
    #[arg(long, env = "MACHINEGUARD_ORPHAN_SIGHTINGS", value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(2..))]
    pub orphan_sightings: u32,

    /// The most deletions in one sweep, and for each stuck HostedControlPlane in one pass
    #[arg(long, env = "MACHINEGUARD_ORPHAN_MAX_DELETIONS", value_name = "N", default_value_t = 5)]
    pub orphan_max_deletions: usize,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "HyperShift")]
pub struct HostedArgs {
    /// How long a HostedControlPlane may be deleting before its cloud is examined
    #[arg(long, env = "MACHINEGUARD_HOSTED_STUCK_AFTER", value_name = "DURATION", default_value = "30m", value_parser = duration)]
    pub hosted_stuck_after: Duration,

    /// What to do with the untracked instances and interfaces that its machine controller launched
    #[arg(
        long,
        env = "MACHINEGUARD_HOSTED_CLEANUP",
        value_name = "ACTION",
        default_value = "report"
    )]
    pub hosted_cleanup: LeakAction,

    /// The Secret, in the first --namespace, that reaches hosted clusters' resources
    /// [default: aws-cloud-credentials or openstack-cloud-credentials]
    #[arg(long, env = "MACHINEGUARD_HOSTED_CREDENTIALS_SECRET", value_name = "NAME")]
    pub hosted_credentials_secret: Option<String>,
}

fn a_second_or_more(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|duration| duration.as_secs() > 0).ok_or("expected at least 1s")
}
