//! `machineguard teardown`: finish an uninstall that is stuck on its security groups.

mod contexts;
mod report;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use machineguard_cluster::ClusterArgs;
use machineguard_model::resource::Owner;
use machineguard_model::text::{counted, listed};
use machineguard_model::{Account, Platform, SecretRef};
use machineguard_operations::leaks::CloudAccount;
use machineguard_operations::teardown::{self, NearIds, Plan, Progress};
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
  2  refused, not confirmed, a mistyped id, or could not look";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Remove what the plan names, after asking
    #[arg(long)]
    execute: bool,

    /// Do not ask
    #[arg(long, requires = "execute")]
    yes: bool,

    /// Go on although control-plane instances of the cluster are running
    #[arg(long)]
    allow_running_control_plane: bool,

    /// Go on although a context of the kubeconfig shows the cluster alive, or cannot be checked
    #[arg(long)]
    allow_live_cluster: bool,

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
    // A line of a CRLF file ends in a carriage return.
    let infra_id = args.cluster.infra_id.as_deref().map(str::trim).filter(|id| !id.is_empty());
    let (Some(platform), Some(infra_id)) = (args.cluster.platform, infra_id) else {
        bail!("teardown needs --platform and --infra-id");
    };
    let asks = args.execute && !args.yes;
    ensure!(!asks || io::stdin().is_terminal(), "--execute needs a terminal to ask on, or --yes");

    let owner =
        Owner { infra_id: infra_id.to_owned(), namespaces: args.cluster.namespaces.clone() };
    let claims = contexts::check(&args.cluster, &owner, args.allow_live_cluster).await?;
    let site = own_site(&args.cluster, platform)?;
    let survey = site.survey(&owner).await?;
    let found = !survey.is_empty();
    let mut report =
        Report::new(infra_id, site.place(), Plan::new(&survey.into_iter().collect(), &claims));

    if !found {
        let present = site
            .owned_resources()?
            .cluster_ids()
            .await
            .context("cannot list the other clusters")?;
        let near = NearIds::new(infra_id, &present);
        report.record_absence(near.ids);
        args.output.print(&report)?;
        ensure!(!near.is_slip, "the id looks mistyped");
        return Ok(ExitCode::SUCCESS);
    }
    let masters = listed(report.plan.running_masters.iter().map(ToString::to_string));
    if !masters.is_empty() && !args.allow_running_control_plane {
        report.record_refusal();
        args.output.print(&report)?;
        bail!(
            "refusing: the control plane of {infra_id} is running ({masters}). To destroy the \
             cluster anyway, add --allow-running-control-plane"
        );
    }

    if args.execute && !report.plan.steps.is_empty() {
        // Standard output is for the one final document when it is JSON.
        match args.output {
            Format::Text => args.output.print(&report.overview())?,
            Format::Json => eprint!("{}", report.overview()),
        }
        if asks {
            confirm(infra_id, report.plan.steps.len())?;
        }
        let say = |progress: Progress<'_>| anstream::eprintln!("{progress}");
        let (Plan { steps, kept, .. }, owned_resources) = (&report.plan, site.owned_resources()?);
        let outcome = teardown::execute(steps, owned_resources, &owner, args.timeout, say).await;
        let survey = site.survey(&owner).await.context("cannot confirm what is left")?;
        let lost = teardown::lost(kept, &survey, owned_resources, &owner).await;
        let lost = lost.context("cannot confirm what is kept")?;
        report.record_execution(outcome.remains(survey, &claims), lost);
    }
    args.output.print(&report)?;
    Ok(ExitCode::from(u8::from(!report.is_clean())))
}

fn own_site(args: &ClusterArgs, platform: Platform) -> anyhow::Result<CloudAccount> {
    let scope = match (platform, &args.region) {
        (Platform::OpenStack, Some(_)) => bail!("--region is for AWS; OS_CLOUD chooses the cloud"),
        (_, region) => region.as_deref().unwrap_or_default().trim().to_owned(),
    };
    let account = Arc::new(Account { platform, secret: SecretRef::default(), scope });
    Ok(CloudAccount(crate::live_sources::own_engine(args, &CloudArgs::default()).cloud(&account)?))
}

fn confirm(infra_id: &str, steps: usize) -> anyhow::Result<()> {
    eprint!("This cannot be undone. Type the cluster's id to run {}: ", counted(steps, "step"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    ensure!(answer.trim() == infra_id, "not confirmed; nothing was changed");
    Ok(())
}
