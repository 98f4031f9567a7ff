//! The `machineguard` binary.

mod capacity;
mod check;
mod clouds;
mod cluster_name;
mod confirmation;
mod connected_cluster;
mod demo;
mod engines;
mod fleet;
mod gathering;
mod images;
mod impact;
mod inventory;
mod invocation;
mod orphans;
mod output;
mod policies;
mod policy_test;
mod probe;
mod project;
mod replace;
mod rules;
mod scaling;
mod serve;
mod setup;
mod snapshot;
mod status;
mod stored;
mod surveys;
mod teardown;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use machineguard_manifests::{self as manifests, git};
use machineguard_process::flags;

use crate::status::Status;

/// A review makes hundreds of small allocations, a sixth of its time with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "\
Examples:
  machineguard demo
  machineguard check
  machineguard check machineset.yaml";

/// Checks the machines of OpenShift, Cluster API and HyperShift against AWS and OpenStack.
#[derive(Parser)]
#[command(name = "machineguard", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show what machineguard catches, on a made-up cluster
    #[command(after_help = "Example:\n  machineguard demo")]
    Demo,
    /// Run the admission server
    Serve(serve::Args),
    /// Check the cluster, or manifests, as the admission server would
    Check(check::Args),
    /// Say how far each MachineSet can grow, and whether all fit together
    Capacity(capacity::Args),
    /// Record the cloud as an inventory file, for checks without credentials
    Snapshot(snapshot::Args),
    /// List what depends on an image, flavor, subnet or the like
    Impact(impact::Args),
    /// List the boot images, and what uses each
    Images(images::Args),
    /// See whether the API server reaches the admission server
    Probe(probe::Args),
    /// List what the cluster has in its cloud and does not account for
    Orphans(orphans::Args),
    /// Remove what an uninstalled cluster left in its cloud
    Teardown(teardown::Args),
    /// Replace a Machine with a changed copy, which runs before the old one goes
    Replace(replace::Args),
    /// Say what is wrong with the cluster's Machines, or with one
    Why(why::Args),
    /// Test MachinePolicies
    #[command(subcommand)]
    Policy(policy_test::Command),
    /// List the built-in rules
    Rules(rules::ListArgs),
    /// Say what a rule finds, and why
    Explain(rules::ExplainArgs),
    /// Print a script that completes commands in a shell
    Completions(invocation::CompletionArgs),
    /// Print the CustomResourceDefinition of MachinePolicy
    #[command(hide = true)]
    Crd,
}

fn main() -> std::io::Result<ExitCode> {
    // Fails only if a provider is installed already.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let cli: Cli = flags::parse(invocation::as_invoked(Cli::command()));
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if matches!(cli.command, Command::Serve(_)) {
        runtime.worker_threads(serve::WORKER_THREADS);
    }
    let runtime = runtime.enable_all().build()?;
    let status = runtime.block_on(run(cli));
    // Dropping it would wait for a credential plug-in that hangs.
    runtime.shutdown_background();
    Ok(status.into())
}

async fn run(cli: Cli) -> Status {
    let result = match cli.command {
        Command::Demo => demo::run().await,
        Command::Serve(args) => serve::run(args).await,
        Command::Check(args) => check::run(args).await,
        Command::Capacity(args) => capacity::run(args).await,
        Command::Snapshot(args) => snapshot::run(args).await,
        Command::Impact(args) => impact::run(args).await,
        Command::Images(args) => images::run(args).await,
        Command::Probe(args) => probe::run(args).await,
        Command::Orphans(args) => orphans::run(args).await,
        Command::Teardown(args) => teardown::run(args).await,
        Command::Replace(args) => replace::run(args).await,
        Command::Why(args) => why::run(args).await,
        Command::Policy(command) => policy_test::run(command).await,
        Command::Rules(args) => rules::list(&args),
        Command::Explain(args) => rules::explain(&args),
        Command::Completions(args) => invocation::completions(&args, Cli::command()),
        Command::Crd => policies::print_crd(),
    };
    result.unwrap_or_else(|error| {
        output::error(format!("{error:#}"));
        Status::Error
    })
}
