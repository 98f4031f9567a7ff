//! `machineguard impact`: what depends on something in the cloud.

mod report;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use futures::future::join_all;
use futures::{StreamExt, stream};
use machineguard_operations::impact::{self, Category, Impact, Target};
use serde::Serialize;

use self::report::{ClusterImpact, FleetReport, Outcome, Question, Report};
use crate::cluster_name::ClusterName;
use crate::engines::EngineBuilder;
use crate::fleet::{self, FleetArgs, Member};
use crate::inventory::StaleInventories;
use crate::output::Format;
use crate::project::{Project, ProjectArgs};
use crate::setup::{self, Sources};
use crate::status::Status;
use crate::surveys::cluster;
use crate::surveys::files::{self, Found, Part};

const EXAMPLES: &str = "\
Examples:
  machineguard impact image rhcos-lab
  machineguard impact subnet subnet-0123456789abcdef0 -o json
  machineguard impact image rhcos-lab && openstack image delete rhcos-lab
  machineguard impact image rhcos-lab --all-contexts
  machineguard impact flavor m1.large --inventory examples/inventory.yaml examples

Exit status:
  0  nothing depends on it
  1  it is in use
  2  something could not be determined";

#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("context", fleet::one_for_each_cluster),
    mut_arg("inventory", setup::one_for_each_cluster)
)]
pub struct Args {
    /// What it is
    kind: ResourceKind,

    /// Its name or id. It need not exist any more
    name_or_id: String,

    /// YAML or JSON files, folders to search for them, or `-` for standard input
    /// [default: the cluster's objects, and the instances in its cloud]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    #[command(flatten)]
    sources: Sources,

    #[command(flatten)]
    project: ProjectArgs,

    #[command(flatten)]
    fleet: FleetArgs,
}

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ResourceKind {
    Image,
    Ami,
    Flavor,
    InstanceType,
    Subnet,
    Network,
    SecurityGroup,
    KeyPair,
    ServerGroup,
    PlacementGroup,
    Zone,
}

impl ResourceKind {
    fn category_and_noun(self) -> (Category, &'static str) {
        match self {
            Self::Image => (Category::Image, "image"),
            Self::Ami => (Category::Image, "AMI"),
            Self::Flavor => (Category::Flavor, "flavor"),
            Self::InstanceType => (Category::Flavor, "instance type"),
            Self::Subnet => (Category::Subnet, "subnet"),
            Self::Network => (Category::Network, "network"),
            Self::SecurityGroup => (Category::SecurityGroup, "security group"),
            Self::KeyPair => (Category::KeyPair, "key pair"),
            Self::ServerGroup => (Category::ServerGroup, "server group"),
            Self::PlacementGroup => (Category::ServerGroup, "placement group"),
            Self::Zone => (Category::Zone, "zone"),
        }
    }
}

pub async fn run(mut args: Args) -> anyhow::Result<Status> {
    // A script's unset variable, or a line of a CRLF file, must not read as "unused".
    let name_or_id = args.name_or_id.trim();
    ensure!(!name_or_id.is_empty(), "the name or id is empty");
    ensure!(!name_or_id.starts_with("arn:"), "give the name or id, which is the end of the ARN");
    let question = Question { kind: args.kind, name_or_id };
    let target = Target { category: args.kind.category_and_noun().0, name_or_id };
    if args.paths.is_empty() {
        args.sources.ignore_inventory_variable();
    }
    let Args { paths, output, project, sources, fleet, .. } = &args;
    let category = target.category;
    let (parts, unreachable, files) = if !paths.is_empty() {
        let project = Project::open(paths, project, sources, fleet).await?;
        let Found { files, parts } = files::survey(&project, category, false).await;
        (parts.into_iter().map(Row::Searched).collect(), project.clusters.unreachable, Some(files))
    } else if fleet.is_asked_for(sources) {
        (in_fleet(fleet, sources, category).await?, Vec::new(), None)
    } else {
        let cluster = sources.cluster_in_place_of_files().await?;
        let builder = EngineBuilder::new(sources)?;
        let part = cluster::survey(&cluster, &builder, sources, category, true).await?;
        (vec![Row::Searched(part)], Vec::new(), None)
    };
    let mut stale_inventories = StaleInventories::default();
    for row in &parts {
        if let Row::Searched(part) = row {
            stale_inventories.add(&part.stale_inventories);
        }
    }
    stale_inventories.warn();
    let unreachable = unreachable.into_iter().map(|(name, why)| Row::Unreachable(name, why));
    let mut clusters = compare(parts.into_iter().chain(unreachable), target).await;

    let worst = clusters.iter().map(|it| it.result).max().unwrap_or(Outcome::Undetermined);
    if fleet.is_asked_for(sources) {
        clusters.retain(|it| it.cluster.context.is_some() || it.result != Outcome::NoManifests);
        clusters.sort_by_key(|it| it.cluster.context.is_none());
        output.print(&FleetReport { question, files, clusters, stale_inventories })?;
    } else {
        let ClusterImpact { cluster, impact, .. } =
            clusters.pop().context("nothing was searched")?;
        output.print(&Report { question, cluster, files, impact, stale_inventories })?;
    }
    Ok(worst.status())
}

enum Row {
    Searched(Part),
    /// With the reason.
    Unreachable(ClusterName, String),
}

async fn compare(rows: impl Iterator<Item = Row>, target: Target<'_>) -> Vec<ClusterImpact> {
    let mut rows = Vec::from_iter(rows);
    let groups = rows.iter_mut().map(|row| {
        let surveys = match row {
            Row::Searched(part) => std::mem::take(&mut part.surveys),
            Row::Unreachable(..) => Vec::new(),
        };
        join_all(surveys.into_iter().map(|survey| survey.look_up(target)))
    });
    let groups = Vec::from_iter(groups);
    let groups: Vec<_> = stream::iter(groups).buffered(fleet::logins::CONCURRENCY).collect().await;
    let conclude = |(row, mut impact): (Row, Impact)| match row {
        Row::Searched(Part { name, unsearched, .. }) => {
            impact.unsearched.extend(unsearched);
            ClusterImpact::new(name, impact)
        }
        Row::Unreachable(name, why) => ClusterImpact::unreachable(name, &why),
    };
    rows.into_iter().zip(impact::compare(&groups, target)).map(conclude).collect()
}

async fn in_fleet(
    fleet: &FleetArgs,
    sources: &Sources,
    category: Category,
) -> anyhow::Result<Vec<Row>> {
    let builder = EngineBuilder::new(sources)?;
    let survey = async |cluster| cluster::survey(&cluster, &builder, sources, category, true).await;
    let row = |Member { name, result }: Member<anyhow::Result<Part>>| match result {
        Ok(Ok(part)) => Row::Searched(Part { name, ..part }),
        Ok(Err(error)) => Row::Searched(Part {
            name,
            unsearched: vec![format!("the cluster: {error:#}")],
            ..Part::default()
        }),
        Err(why) => Row::Unreachable(name, why),
    };
    Ok(fleet.each(sources, survey).await?.into_iter().map(row).collect())
}
