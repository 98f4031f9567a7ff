//! `machineguard capacity`: how far each set can grow, and whether all fit together.

mod report;
mod sources;
mod text;

use std::path::PathBuf;

use self::report::Report;
use crate::fleet::{self, FleetArgs};
use crate::gathering::GatheringArgs;
use crate::output::{self, Format};
use crate::project::ProjectArgs;
use crate::setup::{self, Sources};
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  machineguard capacity
  machineguard capacity --lose-zone az1
  machineguard capacity --all-contexts -o json
  machineguard capacity --inventory examples/inventory.yaml examples/openstack-good.yaml

Exit status:
  0  no limit that could be read stops a set
  1  the targets do not fit
  2  the command could not run, an input could not be read, or the cloud could not be asked
  3  with --strict, the answer is unknown, a master has no room, or an inventory is too old";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("context", fleet::one_for_each_cluster), mut_arg("inventory", setup::one_for_each_cluster))]
#[command(mut_arg("from", |from| from.conflicts_with_all(["paths", "all_contexts"])))]
pub struct Args {
    /// YAML or JSON files, folders to search for them, or `-` for standard input
    /// [default: the cluster's MachineSets and autoscalers]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Ask whether the other zones can take this one's Machines
    #[arg(long, value_name = "ZONE")]
    lose_zone: Option<String>,

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    /// Exit with 3 when the answer is unknown, a master has no room, or an inventory is too old
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    sources: Sources,

    #[command(flatten)]
    project: ProjectArgs,

    #[command(flatten)]
    fleet: FleetArgs,

    #[command(flatten)]
    gathering: GatheringArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Status> {
    let Args { paths, lose_zone, output, strict, sources, project, fleet, gathering } = args;
    let sources = gathering.apply(sources).await?;
    let examined = match paths.is_empty() {
        true => sources::of_clusters(&sources, &fleet).await?,
        false => sources::of_files(&paths, &project, &sources, &fleet).await?,
    };
    let report = Report::new(examined, lose_zone.as_deref())?;
    report.stale_inventories.warn();
    report.errors.iter().for_each(output::error);
    output.print(&report)?;
    Ok(report.status(strict))
}
