//! `machineguard check`: the webhook's verdict on manifests, or on what the cluster holds.

mod base;
mod changes;
mod cluster;
mod duplicates;
mod failures;
mod files;
mod finding;
mod fleet;
mod github;
mod link_gaps;
mod manifest_review;
mod policy_warnings;
mod progress;
mod readiness;
mod report;
mod reviewer;
mod rollouts;
mod sarif;
mod shared_faults;
mod sums;
mod table;
mod tenants;
mod text;

use std::path::PathBuf;

use machineguard_operations::replace::Kubectl;

pub use self::failures::is_failure;
use self::fleet::FleetReport;
use self::report::Report;
pub use self::reviewer::Reviewer;
use crate::engines::EngineBuilder;
use crate::fleet::FleetArgs;
use crate::gathering::GatheringArgs;
use crate::output;
use crate::project::{Project, ProjectArgs};
use crate::setup::{self, Sources};
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  machineguard check
  machineguard check --all-contexts
  machineguard check --tenant-namespace team-a
  machineguard check --from must-gather.tar.gz
  machineguard check machineset.yaml
  machineguard check --base origin/main .
  machineguard check --inventory examples/inventory.yaml examples/aws-bad.yaml
  helm template chart | machineguard check --offline -o json -

Exit status:
  0  nothing would be denied
  1  something would be denied
  2  the command could not run, an input could not be read, or the cloud could not be asked
  3  with --strict, something could not be checked, a launch is in doubt, an inventory is too old,
     or no object was checked";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("context", crate::fleet::one_for_each_cluster), mut_arg("inventory", setup::one_for_each_cluster))]
#[command(mut_arg("from", |from| from.conflicts_with_all(["paths", "all_contexts"])))]
pub struct Args {
    /// YAML or JSON files, folders to search for them, or `-` for standard input
    /// [default: the cluster's objects]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    /// Exit with 3 when something could not be checked, a launch is in doubt, an inventory is too old, or no object was checked
    #[arg(long)]
    strict: bool,

    /// Judge each object as an update from this Git revision, and not from the cluster
    #[arg(long, value_name = "REF", requires = "paths")]
    base: Option<String>,

    #[command(flatten)]
    sources: Sources,

    #[command(flatten)]
    project: ProjectArgs,

    #[command(flatten)]
    fleet: FleetArgs,

    #[command(flatten)]
    gathering: GatheringArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

pub async fn run(args: Args) -> anyhow::Result<Status> {
    let Args { paths, output, strict, base, project, sources, fleet, gathering } = args;
    let sources = gathering.apply(sources).await?;
    let flags = &sources.live.cluster;
    let is_fleet = fleet.is_asked_for(&sources);
    let kubectl = sources.kubectl()?;
    let status = if !paths.is_empty() {
        let namespace = flags.namespace();
        let project =
            Project::open(&paths, &project, &sources, &fleet).await?.with_neighbours(namespace);
        let has_policy_flag = !sources.policies.is_empty();
        let (owned, rest) =
            files::check(&project, &paths, base.as_deref(), namespace, has_policy_flag).await?;
        if is_fleet {
            let unreachable = &project.clusters.unreachable;
            print_fleet(FleetReport::of_files(owned, unreachable, rest, strict), &sources, output)?
        } else {
            print(rest, &kubectl, output, strict)?
        }
    } else if is_fleet {
        print_fleet(fleet::check(&fleet, &sources, strict).await?, &sources, output)?
    } else {
        let cluster = sources.cluster_in_place_of_files().await?;
        if sources.gathered.is_some() {
            sources.refuse_foreign_inventory(&*cluster.view)?;
        }
        let report = cluster::check(&EngineBuilder::new(&sources)?, &cluster, flags).await;
        print(report, &kubectl, output, strict)?
    };
    Ok(status)
}

fn print(
    mut report: Report,
    kubectl: &Kubectl,
    format: Format,
    strict: bool,
) -> anyhow::Result<Status> {
    aim_remedies(&mut report, kubectl);
    let report = &report;
    print_problems(report, "");
    match format {
        Format::Text => output::print_styled(report),
        Format::Json => output::print_json(report),
        Format::Sarif => output::print_json(&sarif::render(report)),
        Format::Github => output::print(&github::render(report)),
    }?;
    Ok(report.status(strict))
}

fn print_fleet(
    mut fleet: FleetReport,
    sources: &Sources,
    format: Format,
) -> anyhow::Result<Status> {
    for row in &mut fleet.clusters {
        let kubectl = sources.kubectl_of(row.report.cluster.context.as_deref())?;
        aim_remedies(&mut row.report, &kubectl);
        print_problems(&row.report, &row.label());
    }
    let fleet = &fleet;
    match format {
        Format::Text => output::print_styled(fleet),
        Format::Json => output::print_json(fleet),
        Format::Sarif => output::print_json(&fleet.to_sarif()),
        Format::Github => output::print(&fleet.to_github()),
    }?;
    Ok(fleet.status())
}

/// A pasted `kubectl delete` must not reach a Machine of that name in the shell's current cluster.
fn aim_remedies(report: &mut Report, kubectl: &Kubectl) {
    for finding in &mut report.findings {
        finding.remedy = kubectl.aimed_remedy(&finding.remedy);
    }
}

fn print_problems(report: &Report, label: &str) {
    report.stale_inventories.warn();
    for error in &report.errors {
        anstream::eprintln!("{}", text::render_error(label, error));
    }
}
