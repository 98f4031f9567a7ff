//! `machineguard why`: what is wrong with the cluster's Machines, or with those that are named.

mod targets;
mod text;

use std::collections::HashSet;
use std::process::ExitCode;
use std::time::Duration;

use machineguard_operations::Tenants;
use machineguard_operations::diagnosis::Diagnoser;
use machineguard_operations::triage::{Answer, Triage};
use machineguard_process::flags;
use serde::Serialize;

use crate::cluster_name::ClusterName;
use crate::gathering::GatheringArgs;
use crate::output::Format;
use crate::setup::Sources;

const NOT_ALL_EXAMINED: u8 = 3;

const EXAMPLES: &str = "\
Examples:
  machineguard why
  machineguard why demo-x7k2p-worker-0-b4z9k
  machineguard why machineset/demo-x7k2p-worker-0 node/ip-10-0-1-7.ec2.internal
  machineguard why --tenant-namespace team-a machinedeployment/workers
  machineguard why --from must-gather.tar.gz

Exit status:
  0  nothing is wrong
  1  something is wrong, or something about a named object was not examined
  2  could not run
  3  with no NAME, no cause was found, but something was not examined";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("offline", |offline| offline.help("Read the cluster, but contact no cloud")))]
pub struct Args {
    /// A Machine, a set or a Node, as NAME or KIND/NAME [default: the whole cluster]
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// How to print the causes
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// How long a Machine may take to provision or to go before it counts as stuck
    #[arg(long, env = "MACHINEGUARD_STUCK_AFTER", value_name = "DURATION", default_value = "15m", value_parser = flags::duration)]
    stuck_after: Duration,

    #[command(flatten)]
    sources: Sources,

    #[command(flatten)]
    gathering: GatheringArgs,
}

#[derive(Serialize)]
struct Output<R> {
    cluster: ClusterName,
    #[serde(flatten)]
    report: R,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { names, output, stuck_after, sources, gathering } = args;
    let targets = targets::parse(&names)?;
    let sources = gathering.apply(sources).await?;
    let (cluster, engine) = sources.cluster_and_engine().await?;
    let (client, flags) = (&cluster.client, &sources.live.cluster);
    let tenants = Tenants::new(client, cluster.view.tenant_api(), &engine);
    let mut diagnoser = Diagnoser::new(client, &engine, cluster.now).advising(sources.kubectl()?);
    diagnoser.may_lack_machines = sources.gathered.is_some();
    let mut seen = HashSet::new();
    let namespaces =
        &Vec::from_iter(flags.namespaces.iter().filter(|it| seen.insert(*it)).cloned());
    let triage = Triage { client, engine: &engine, tenants, diagnoser, namespaces, stuck_after };
    let cluster = cluster.name.clone();
    let (has_cause, has_gap) = match triage.run(&targets).await? {
        Answer::Machine(report) => {
            let has_cause = !report.causes.is_empty();
            output.print(&Output { cluster, report })?;
            (has_cause, false)
        }
        Answer::Several(report) => {
            let outcome = (!report.causes.is_empty(), !report.not_examined.is_empty());
            output.print(&Output { cluster, report })?;
            outcome
        }
    };
    Ok(match (has_cause, has_gap) {
        (false, false) => ExitCode::SUCCESS,
        (false, true) if targets.is_empty() => ExitCode::from(NOT_ALL_EXAMINED),
        _ => ExitCode::FAILURE,
    })
}
