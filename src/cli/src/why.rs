//! `machineguard why`: what holds a Machine.

use std::fmt;
use std::process::ExitCode;

use anyhow::Context;
use machineguard_cluster::{cannot, resources};
use machineguard_model::Kind;
use machineguard_model::text::quoted;
use machineguard_operations::diagnosis::{Cause, Diagnoser, Stage};
use serde::Serialize;

use crate::cluster_name::ClusterName;
use crate::output::Format;
use crate::setup::Sources;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  machineguard why demo-x7k2p-worker-0-b4z9k\n\nExit status: 0 nothing holds the Machine, 1 something does, 2 could not run"
)]
pub struct Args {
    /// The Machine's name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    machine: String,

    /// How to print the causes
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    sources: Sources,
}

#[derive(Serialize)]
struct Report {
    cluster: ClusterName,
    machine: String,
    stage: Option<Stage>,
    causes: Vec<Cause>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stage {
            Some(stage) => writeln!(f, "Machine {} {stage}.", self.machine)?,
            None => writeln!(f, "Machine {} is running.", self.machine)?,
        }
        self.causes.iter().try_for_each(|cause| writeln!(f, "  {cause}"))?;
        f.write_str(&self.cluster.line())
    }
}

pub async fn run(Args { machine: name, output, sources }: Args) -> anyhow::Result<ExitCode> {
    let (cluster, engine) = sources.cluster_and_engine().await?;
    let (cluster, client) = (cluster.name, cluster.client);
    let namespace = sources.live.cluster.namespace();
    let stored = resources::machine_api(&client, Kind::Machine, namespace)
        .get_opt(&name)
        .await
        .map_err(cannot("read the Machine"))?
        .with_context(|| format!("no Machine {} in namespace {namespace}", quoted(&name)))?;
    let machine = resources::to_object(Kind::Machine, stored, &engine.view().info());
    let causes = Diagnoser::new(&client, &engine, jiff::Timestamp::now()).diagnose(&machine).await;
    let report = Report { cluster, machine: name, stage: Stage::of(&machine), causes };
    output.print(&report)?;
    Ok(if report.causes.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
