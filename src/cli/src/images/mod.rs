//! `machineguard images`: the boot images, and what uses each.

mod protect;
mod protect_report;
mod report;
mod sources;

use std::path::PathBuf;

use jiff::Timestamp;
use machineguard_operations::images;

use self::protect::ProtectArgs;
use self::report::Report;
use self::sources::Examined;
use crate::fleet::{self, FleetArgs};
use crate::output::Format;
use crate::project::ProjectArgs;
use crate::setup::{self, Sources};
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  machineguard images
  machineguard images --manifests clusters/ -o json
  machineguard images --context prod --context stage
  machineguard images --inventory examples/inventory.yaml --manifests examples/openstack-good.yaml
  machineguard images --protect --execute
  machineguard images --unprotect --platform openstack --infra-id demo-x7k2p

Exit status:
  0  every use is known
  1  an image that a spec needs is gone, or cannot be launched;
     with --protect or --unprotect, a change failed
  2  something could not be examined, so no image is called unused";

const CONTEXT_HELP: &str = "Search only this kubeconfig context; may be repeated \
    [default: list the current one's images, and search every context for their users]";

#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("context", |context| fleet::one_for_each_cluster(context).help(CONTEXT_HELP)),
    mut_arg("inventory", setup::one_for_each_cluster)
)]
pub struct Args {
    /// Count the manifests in this file or folder as users too, or `-` for standard input; may be
    /// repeated
    #[arg(long = "manifests", value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    #[command(flatten)]
    protection: ProtectArgs,

    #[command(flatten)]
    sources: Sources,

    #[command(flatten)]
    project: ProjectArgs,

    #[command(flatten)]
    fleet: FleetArgs,
}

pub async fn run(mut args: Args) -> anyhow::Result<Status> {
    if args.paths.is_empty() {
        args.sources.ignore_inventory_variable();
    }
    args.fleet.adds_other_contexts = args.sources.inventories.is_empty() && !args.sources.offline;
    if args.protection.is_asked_for() {
        return protect::run(&args).await;
    }
    let report = examine(&args).await?;
    args.output.print(&report)?;
    Ok(report.status())
}

async fn examine(args: &Args) -> anyhow::Result<Report> {
    let Examined { sources, gaps, clusters, files, stale_inventories, .. } =
        sources::examine(args).await?;
    let now = Timestamp::now();
    let listing = images::list(&sources, gaps, now);
    Ok(Report { listing, clusters, files, stale_inventories, now })
}
