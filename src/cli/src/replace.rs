//! `machineguard replace`: a new Machine first, and only then the end of the old one.

use std::fmt;
use std::time::Duration;

use machineguard_cluster::cannot;
use machineguard_model::text::one_line;
use machineguard_operations::replace::{self, ClusterState, NextAction, Plan, Setting};
use machineguard_process::flags;
use serde::Serialize;
use serde_json::Value;

use crate::cluster_name::ClusterName;
use crate::output::{Format, eprint_line, section};
use crate::setup::Sources;
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  machineguard replace demo-x7k2p-master-0 --set image=rhcos-4.19
  machineguard replace demo-x7k2p-master-0 --set 'blockDevices[0].ebs.volumeSize=200' --execute

Exit status:
  0  replaced or, without --execute, nothing stands in the way
  1  something stands in the way, or the replacement did not finish
  2  could not run";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("offline", |flag| flag.help("Refused, since this needs a cluster")))]
pub struct Args {
    /// The Machine's name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    machine: String,

    /// Change a field of the successor's providerSpec; an empty value removes it
    #[arg(long = "set", value_name = "FIELD=VALUE")]
    settings: Vec<Setting>,

    /// Carry the plan out
    #[arg(long)]
    execute: bool,

    /// How long to wait for the successor, and then again for the old Machine to go
    #[arg(long, default_value = "45m", value_name = "DURATION", value_parser = flags::duration)]
    timeout: Duration,

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    #[command(flatten)]
    sources: Sources,
}

pub async fn run(args: Args) -> anyhow::Result<Status> {
    anyhow::ensure!(!args.sources.offline, "this needs a cluster, so leave out --offline");
    let cluster = &args.sources.live.cluster;
    let (connected, engine) = args.sources.cluster_and_engine().await?;
    let (name, client) = (connected.name, connected.client);
    let kubectl = args.sources.kubectl()?;
    let state = ClusterState::read(&client, cluster.namespace(), engine.view().info(), kubectl)
        .await
        .map_err(cannot("read the Machines, their sets and their Nodes"))?;
    let mut plan = Plan::new(&state, &args.machine, &args.settings)?;
    replace::review(&engine, &mut plan).await;

    let mut outcome = match plan.action {
        _ if !plan.obstacles.is_empty() => Outcome::Stopped,
        NextAction::Replaced { .. } => Outcome::Replaced,
        _ => Outcome::Planned,
    };
    args.output.print_plan(&(name.line() + &overview(&plan)))?;
    if args.execute && matches!(outcome, Outcome::Planned) {
        let report = |progress: &str| eprint_line(progress);
        outcome = match replace::execute(&client, &state, &plan, args.timeout, &report).await {
            Ok(()) => Outcome::Replaced,
            Err(error) => Outcome::Unfinished { reason: error.to_string() },
        };
    }
    let failed = matches!(outcome, Outcome::Stopped | Outcome::Unfinished { .. });
    args.output.print(&Report { cluster: name, plan, outcome })?;
    Ok(Status::fault_if(failed))
}

#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "camelCase")]
enum Outcome {
    Planned,
    Stopped,
    Replaced,
    Unfinished { reason: String },
}

/// As text, only the last line: the overview has said the rest.
#[derive(Serialize)]
struct Report {
    cluster: ClusterName,
    #[serde(flatten)]
    plan: Plan,
    #[serde(flatten)]
    outcome: Outcome,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.outcome {
            Outcome::Planned => writeln!(f, "Nothing was changed. Add --execute to run this plan."),
            Outcome::Stopped => writeln!(f, "Nothing was changed."),
            Outcome::Replaced => writeln!(f, "{} has been replaced.", self.plan.machine),
            Outcome::Unfinished { reason } => writeln!(f, "Not finished: {}", one_line(reason)),
        }
    }
}

fn overview(Plan { machine, action, edits, obstacles, notes }: &Plan) -> String {
    let steps = |first: String, successor: &str| {
        let steps = [
            format!("1. {first}"),
            format!("2. Wait until {successor} is Running and its Node is Ready"),
            format!("3. Delete {machine}, and wait for its hooks, its drain and its instance"),
        ];
        section("Plan", steps)
    };
    let action = match action {
        NextAction::Create { successor, manifest } => {
            // A GitOps controller may track by a label of the user's choice, and prune by it.
            let labels = manifest.pointer("/metadata/labels").and_then(Value::as_object);
            let labels = labels.into_iter().flatten();
            let labels =
                labels.map(|(key, it)| format!("{key}={}", it.as_str().unwrap_or_default()));
            section("Labels copied", labels)
                + &steps(format!("Create Machine {successor}"), successor)
        }
        NextAction::Resume { successor } => {
            steps(format!("Resume with Machine {successor}, which exists"), successor)
        }
        NextAction::Replaced { successor } => section("Successor", [successor]),
        NextAction::ChangeTemplate { commands, .. } => section("Run instead", commands),
    };
    [section("Changes", edits), action, section("Notes", notes), section("In the way", obstacles)]
        .concat()
}
