//! `machineguard impact`: what depends on something in the cloud.

use std::fmt;
use std::process::ExitCode;

use anyhow::ensure;
use clap::ValueEnum;
use machineguard_model::text::{counted, one_line, quoted};
use machineguard_operations::impact::{self, Category, Impact, Instance, Name, Target};
use serde::Serialize;

use crate::output::Format;
use crate::setup::LiveSources;

const EXAMPLES: &str = "\
Examples:
  machineguard impact image rhcos-lab
  machineguard impact subnet subnet-0123456789abcdef0 -o json
  machineguard impact image rhcos-lab && openstack image delete rhcos-lab

Exit status:
  0  nothing depends on it
  1  it is in use
  2  something could not be determined";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What it is
    kind: ResourceKind,

    /// Its name or id. It need not exist any more
    name_or_id: String,

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    #[command(flatten)]
    sources: LiveSources,
}

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
enum ResourceKind {
    Image,
    Ami,
    Flavor,
    InstanceType,
    Subnet,
    Network,
    SecurityGroup,
    KeyPair,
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
        }
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    // A script's unset variable, or a line of a CRLF file, must not read as "unused".
    let name_or_id = args.name_or_id.trim();
    ensure!(!name_or_id.is_empty(), "the name or id is empty");
    ensure!(!name_or_id.starts_with("arn:"), "give the name or id, which is the end of the ARN");
    let cluster = &args.sources.cluster;
    let client = cluster.required_client().await?;
    let engine = args.sources.engine(Some(&client)).await?;
    let claim_source = args.sources.claim_source(&client);
    let objects = claim_source.objects(&engine.view().info()).await?;
    ensure!(
        !objects.is_empty(),
        "there are no Machines or sets in {}: is this the right cluster and --namespace?",
        cluster.namespaces.join(", ")
    );
    let target = Target { category: args.kind.category_and_noun().0, name_or_id };
    let impact = impact::assess(&engine, &claim_source, &objects, target).await;
    let status = if !impact.undetermined.is_empty() || !impact.unsearched.is_empty() {
        crate::COULD_NOT_RUN
    } else {
        u8::from(!impact.dependents.is_empty() || !impact.instances.is_empty())
    };
    args.output.print(&Report { kind: args.kind, name_or_id, impact })?;
    Ok(ExitCode::from(status))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    kind: ResourceKind,
    name_or_id: &'a str,
    #[serde(flatten)]
    impact: Impact,
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Impact { exists, objects, dependents, instances, undetermined, unsearched } =
            &self.impact;
        let mut entry =
            |Name { kind, namespace, name }: &Name, field: &str, label: &str, text: &str| {
                let separator = if namespace.is_empty() { "" } else { "/" };
                writeln!(f, "{kind} {namespace}{separator}{name}")?;
                writeln!(f, "  {field}\n  {label}: {}", one_line(text))
            };
        for dependent in dependents {
            entry(&dependent.object, &dependent.field, "without it", dependent.effect)?;
        }
        for possible in undetermined {
            entry(&possible.object, &possible.field, "undetermined", &possible.reason)?;
        }
        for Instance { id, name, clusters } in instances {
            let of = if clusters.is_empty() { "no cluster" } else { "cluster " };
            let clusters = one_line(&clusters.join(", ")).into_owned();
            writeln!(f, "instance {} {} of {of}{clusters}", one_line(id), quoted(name))?;
            writeln!(f, "  without it: it runs on, but cannot be rebuilt as it was launched")?;
        }
        for what in unsearched {
            writeln!(f, "could not search {}", one_line(what))?;
        }

        write!(f, "{} {}", self.kind.category_and_noun().1, quoted(self.name_or_id))?;
        if *exists == Some(false) {
            write!(f, " is not in the cloud, and")?;
        }
        let mut users: Vec<_> = dependents.iter().map(|dependent| &dependent.object).collect();
        users.dedup();
        let (examined, launched) =
            (counted(*objects, "object"), counted(instances.len(), "instance"));
        let certain = undetermined.is_empty() && unsearched.is_empty();
        match (users.len(), instances.len()) {
            (0, 0) if certain => write!(f, " is used by none of {examined}"),
            (0, 0) => write!(f, " may be in use"),
            (0, _) => write!(f, " is used by {launched}"),
            (users, 0) => write!(f, " is used by {users} of {examined}"),
            (users, _) => write!(f, " is used by {users} of {examined}, and by {launched} besides"),
        }?;
        match undetermined.len() {
            0 => writeln!(f),
            count => writeln!(f, "; {} could not be determined", counted(count, "field")),
        }
    }
}
