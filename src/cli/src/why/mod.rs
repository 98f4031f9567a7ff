//! `machineguard why`: what is wrong with the cluster's Machines, or with those that are named.

mod targets;
mod text;

use std::collections::HashSet;
use std::time::Duration;

use machineguard_model::text::one_line;
use machineguard_operations::Tenants;
use machineguard_operations::diagnosis::Diagnoser;
use machineguard_operations::tenant_objects::Unread;
use machineguard_operations::triage::{Answer, Examined, NotExamined, Report, Triage};
use machineguard_process::flags;
use serde::Serialize;

use crate::cluster_name::ClusterName;
use crate::gathering::GatheringArgs;
use crate::output::Format;
use crate::setup::Sources;
use crate::status::Status;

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

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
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

pub async fn run(args: Args) -> anyhow::Result<Status> {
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
    let unread = async { if targets.is_empty() { cluster.unread(flags, []).await } else { None } };
    let (answer, unread) = futures::join!(triage.run(&targets), unread);
    let (has_cause, has_gap) = match answer? {
        Answer::Machine(report) => {
            let has_cause = !report.causes.is_empty();
            output.print(&Output { cluster: cluster.name.clone(), report })?;
            (has_cause, false)
        }
        Answer::Several(mut report) => {
            let is_about_tenants = cluster.is_asked_about_tenants(flags);
            let has_gap = add_unread(&mut report, unread.unwrap_or_default(), is_about_tenants);
            let has_cause = !report.causes.is_empty();
            output.print(&Output { cluster: cluster.name.clone(), report })?;
            (has_cause, has_gap)
        }
    };
    Ok(match (has_cause, has_gap) {
        (false, false) => Status::Success,
        (false, true) if targets.is_empty() => Status::Incomplete,
        _ => Status::Fault,
    })
}

/// Gives whether the report lacks something that was asked about. As in `check`, the namespaces
/// that were not named are no such gap, unless those that were hold nothing.
fn add_unread(report: &mut Report, unread: Unread, is_about_tenants: bool) -> bool {
    let Unread { other_kinds, elsewhere } = unread;
    let Examined { machines, machine_sets, control_plane_machine_sets, tenant_objects, .. } =
        &report.examined;
    let saw_nothing =
        machines + machine_sets + control_plane_machine_sets == 0 && tenant_objects.is_empty();
    let has_gap = !report.not_examined.is_empty()
        || (is_about_tenants && !other_kinds.is_empty())
        || (saw_nothing && !elsewhere.is_empty());
    let entry = |message| NotExamined { message: one_line(message).into(), objects: Vec::new() };
    report.not_examined.extend(other_kinds.iter().chain(&elsewhere).map(String::as_str).map(entry));
    has_gap
}
