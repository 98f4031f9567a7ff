//! `machineguard check`: the webhook's verdict on manifests, or on what the cluster holds.

mod apply;
mod cluster;
mod failures;
mod files;
mod finding;
mod github;
mod machines_in_files;
mod progress;
mod readiness;
mod report;
mod reviewer;
mod sarif;
mod stored;
mod table;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{anyhow, bail, ensure};
use machineguard_cluster::no_kubeconfig;
use machineguard_model::{Kind, Object};

use self::progress::Progress;
use self::report::Report;
use self::reviewer::Reviewer;
use self::stored::StoredObjects;
use crate::manifests::{Input, Manifest, Manifests, input};
use crate::output;
use crate::setup::Sources;

/// A manifest in memory is some fifty times the size of its file.
const FILES_AT_A_TIME: usize = 128;

const EXAMPLES: &str = "\
Examples:
  machineguard check
  machineguard check machineset.yaml
  machineguard check --inventory examples/inventory.yaml examples/aws-bad.yaml
  kustomize build overlays/prod | machineguard check --offline -o json -

Exit status:
  0  nothing would be denied
  1  something would be denied
  2  the command could not run, an input could not be read, or the cloud could not be asked
  3  with --strict, something could not be checked, or the input is empty";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// YAML or JSON files, folders to search for them, or `-` for standard input
    /// [default: the cluster's Machines, MachineSets and ControlPlaneMachineSets]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    /// Exit with 3 when something could not be checked, or the input is empty
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    sources: Sources,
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

pub async fn run(Args { paths, output, strict, sources }: Args) -> anyhow::Result<ExitCode> {
    let report = if paths.is_empty() {
        check_cluster(&sources).await?
    } else {
        check_files(&paths, &sources).await?
    };
    for error in &report.errors {
        anstream::eprintln!("{}", text::render_error(error));
    }
    match output {
        Format::Text => output::print_styled(&report),
        Format::Json => output::print_json(&report),
        Format::Sarif => output::print_json(&sarif::render(&report)),
        Format::Github => output::print(&github::render(&report)),
    }?;
    Ok(ExitCode::from(report.outcome(strict) as u8))
}

async fn check_cluster(sources: &Sources) -> anyhow::Result<Report> {
    ensure!(!sources.offline, "with no PATH this checks a cluster: name a file, or drop --offline");
    let Some(client) = sources.client().await? else {
        bail!(
            "{}. To check a manifest without a cluster, run `machineguard check --offline FILE`",
            no_kubeconfig()
        );
    };
    let configured = sources.engine(Some(&client)).await?;
    let progress = Progress::on_stderr();
    progress.show("Reading the cluster");
    let namespaces = sources.live.cluster.namespaces.iter();
    let wanted = namespaces.flat_map(|namespace| Kind::ALL.map(|kind| (kind, namespace.clone())));
    let mut stored = StoredObjects::default();
    stored.read(&client, wanted.collect(), &configured.engine.view().info()).await;
    let report = cluster::check(&Reviewer::new(&configured, &progress), &stored).await;
    Ok(report.concluded(configured.stale_inventory))
}

async fn check_files(paths: &[PathBuf], sources: &Sources) -> anyhow::Result<Report> {
    let client = sources.client_for_files().await?;
    let mut configured = sources.engine(client.as_ref()).await.map_err(advise_no_cluster)?;
    let (info, progress) = (configured.engine.view().info(), Progress::on_stderr());
    let namespace = sources.live.cluster.namespace();
    let read = |manifest: &Manifest| {
        Object::new(manifest.kind, manifest.document.value.clone(), namespace, &info)
    };
    let inputs = Vec::from_iter(input::find(paths));
    configured.engine = configured.engine.with_machines(machines_in_files::read(&inputs, read));
    let reviewer = Reviewer::new(&configured, &progress);
    let (mut report, mut stored) = (Report::default(), StoredObjects::default());
    let mut files = inputs.into_iter().map(Input::read).peekable();
    while files.peek().is_some() {
        let manifests: Manifests = files.by_ref().take(FILES_AT_A_TIME).collect();
        let written = Vec::from_iter(manifests.found.iter().map(read));
        if let Some(client) = &client {
            let wanted = written.iter().map(|it| (it.kind, it.metadata.namespace.clone()));
            stored.read(client, wanted.collect(), &info).await;
        }
        files::check(&reviewer, &stored, manifests, &written, &mut report).await?;
    }
    let report = report.concluded(configured.stale_inventory);
    if client.is_none() && report.errors.iter().any(|error| error.file == input::CLOUD_NAME) {
        anstream::eprintln!(
            "note: {}. Without a cluster, the cloud is asked with your own credentials",
            no_kubeconfig()
        );
    }
    Ok(report)
}

/// An expired login has a better remedy.
fn advise_no_cluster(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<machineguard_cluster::Error>() {
        None | Some(machineguard_cluster::Error::Unauthorized) => error,
        Some(_) => anyhow!("{error:#}; use --offline or --inventory to check without the cluster"),
    }
}
