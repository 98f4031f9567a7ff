//! `machineguard teardown`: finish an uninstall that is stuck on its security groups.

mod report;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use machineguard_cluster::ClusterArgs;
use machineguard_model::resource::Owner;
use machineguard_model::text::{counted, one_line};
use machineguard_model::{Account, Platform, SecretRef};
use machineguard_operations::leaks::{ClusterBooks, Ledger, Site};
use machineguard_operations::teardown::{self, Plan, Presence, Progress};
use machineguard_process::flags::{self, CloudArgs};

use self::report::Report;
use crate::output::Format;

const EXAMPLES: &str = "\
Examples:
  machineguard teardown --platform aws --infra-id demo-x7k2p --region us-east-1
  OS_CLOUD=lab machineguard teardown --platform openstack --infra-id demo-x7k2p --execute

Exit status:
  0  everything is gone or, without --execute, nothing stands in the way
  1  something is left
  2  refused, not confirmed, or could not look";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Remove what the plan names, after asking
    #[arg(long)]
    execute: bool,

    /// Do not ask
    #[arg(long, requires = "execute")]
    yes: bool,

    /// How long each stage may wait and retry
    #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = flags::duration)]
    timeout: Duration,

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let infra_id = args.cluster.infra_id.clone().filter(|id| !id.trim().is_empty());
    let (Some(platform), Some(infra_id)) = (args.cluster.platform, infra_id) else {
        bail!("teardown needs --platform and --infra-id");
    };
    let asks = args.execute && !args.yes;
    ensure!(!asks || io::stdin().is_terminal(), "--execute needs a terminal to ask on, or --yes");

    let owner = Owner { infra_id, namespaces: args.cluster.namespaces.clone() };
    let ledger = check_cluster(&args.cluster, &owner).await?;
    let site = own_site(&args.cluster, platform)?;
    let plan = Plan::new(&site.survey(&owner).await?.into_iter().collect(), &ledger);
    let mut report = Report::new(&owner.infra_id, site.place(), plan);

    if args.execute && !report.plan.steps.is_empty() {
        // Standard output is for the one final document when it is JSON.
        match args.output {
            Format::Text => args.output.print(&report.overview())?,
            Format::Json => eprint!("{}", report.overview()),
        }
        if asks {
            confirm(&owner.infra_id, report.plan.steps.len())?;
        }
        let say = |progress: Progress<'_>| anstream::eprintln!("{progress}");
        let steps = &report.plan.steps;
        let outcome = teardown::execute(steps, site.estate()?, &owner, args.timeout, say).await;
        let survey = site.survey(&owner).await.context("cannot confirm what is left")?;
        report.record_execution(outcome.remains(survey, &ledger));
    }
    args.output.print(&report)?;
    Ok(ExitCode::from(u8::from(!report.plan.left.is_empty())))
}

/// What the kubeconfig's cluster tracks, unless it is the one to be torn down and still lives.
async fn check_cluster(args: &ClusterArgs, owner: &Owner) -> anyhow::Result<Ledger> {
    let why_not = match args.client().await? {
        None => "there is no kubeconfig".to_owned(),
        Some(client) => {
            let books = ClusterBooks { client: &client, namespaces: &args.namespaces };
            match teardown::presence(&books, &owner.infra_id).await? {
                Presence::Harmless(ledger) => return Ok(ledger),
                Presence::Unreachable(cause) => {
                    format!("the kubeconfig's cluster is unreachable ({})", one_line(&cause))
                }
            }
        }
    };
    anstream::eprintln!(
        "note: {why_not}, so nothing confirms that {} is out of use. That is normal after an \
         uninstall.",
        one_line(&owner.infra_id)
    );
    Ok(Ledger::default())
}

fn own_site(args: &ClusterArgs, platform: Platform) -> anyhow::Result<Site> {
    let scope = match (platform, &args.region) {
        (Platform::OpenStack, Some(_)) => bail!("--region is for AWS; OS_CLOUD chooses the cloud"),
        (_, region) => region.clone().unwrap_or_default(),
    };
    let account = Arc::new(Account { platform, secret: SecretRef::default(), scope });
    Ok(Site(crate::live_sources::own_engine(args, &CloudArgs::default()).cloud(&account)?))
}

fn confirm(infra_id: &str, steps: usize) -> anyhow::Result<()> {
    eprint!("This cannot be undone. Type the cluster's id to run {}: ", counted(steps, "step"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    ensure!(answer.trim() == infra_id, "not confirmed; nothing was changed");
    Ok(())
}
