//! `machineguard teardown`: finish an uninstall that is stuck on its security groups.

mod contexts;
mod report;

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

use self::report::{Outcome, Report};
use crate::confirmation;
use crate::output::Format;
use crate::setup::{self, LiveSources};
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  machineguard teardown --platform aws --infra-id demo-x7k2p --region us-east-1
  OS_CLOUD=lab machineguard teardown --platform openstack --infra-id demo-x7k2p --execute

Exit status:
  0  everything is gone or, without --execute, nothing stands in the way
  1  something is left
  2  refused, not confirmed, a mistyped id, or could not look";

#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_args(setup::without_tenant_flags),
    mut_arg("tenant_namespaces", |flag| flag.help("No effect: every namespace is searched")),
    mut_arg("namespaces", |flag| flag.help("The namespaces in which the cluster had its Machines")),
    mut_arg("infra_id", |flag| flag.help("The infra ID of the cluster to remove; required")),
    mut_arg("platform", |flag| flag.help("aws or openstack; required")),
    mut_arg("region", |flag| flag.help("The AWS region, if it is not that of your profile"))
)]
pub struct Args {
    /// Remove what the plan names, after asking
    #[arg(long)]
    execute: bool,

    /// Do not ask
    #[arg(long, requires = "execute")]
    yes: bool,

    /// Go on although the cluster's masters are running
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

pub async fn run(args: Args) -> anyhow::Result<Status> {
    // A line of a CRLF file ends in a carriage return.
    let infra_id = args.cluster.infra_id.as_deref().map(str::trim).filter(|id| !id.is_empty());
    let (Some(platform), Some(infra_id)) = (args.cluster.platform, infra_id) else {
        bail!("teardown needs --platform and --infra-id");
    };
    let asks = confirmation::is_needed(args.execute, args.yes)?;

    let owner = Owner::new(infra_id, &args.cluster.namespaces);
    let claims = contexts::check(&args.cluster, &owner, args.allow_live_cluster).await?;
    let account = own_account(&args.cluster, platform)?;
    let resources = account.list(&owner).await?;
    let found = !resources.is_empty();
    let plan = Plan::new(&resources.into_iter().collect(), &claims);
    let mut report = Report { infra_id, place: account.place(), outcome: Outcome::Planned, plan };
    let api = account.owned_resources()?;

    if !found {
        let present = api.cluster_ids().await.context("cannot list the other clusters")?;
        let near = NearIds::new(infra_id, &present);
        report.outcome = Outcome::Absent(near.ids);
        args.output.print(&report)?;
        ensure!(!near.is_typo, "the id looks mistyped");
        return Ok(Status::Success);
    }
    let masters = listed(report.plan.running_masters.iter().map(ToString::to_string));
    if !masters.is_empty() && !args.allow_running_control_plane {
        report.outcome = Outcome::Refused;
        args.output.print(&report)?;
        bail!(
            "refusing: the control plane of {infra_id} is running ({masters}). To destroy the \
             cluster anyway, add --allow-running-control-plane"
        );
    }

    if args.execute && !report.plan.steps.is_empty() {
        args.output.print_plan(&report.overview())?;
        if asks {
            let steps = counted(report.plan.steps.len(), "step");
            let prompt = format!("This cannot be undone. Type the cluster's id to run {steps}");
            confirmation::ask(&prompt, infra_id)?;
        }
        let show = |progress: Progress<'_>| anstream::eprintln!("{progress}");
        let outcome = teardown::execute(&report.plan.steps, api, &owner, args.timeout, show).await;
        let resources = account.list(&owner).await.context("cannot confirm what is left")?;
        let lost = teardown::lost_volumes(&report.plan.kept, &resources, api, &owner).await;
        let lost = lost.context("cannot confirm what is kept")?;
        report.plan.left = outcome.remains(resources, &claims);
        report.plan.kept.retain(|volume| !lost.contains(volume));
        report.outcome = Outcome::Executed(lost);
    }
    args.output.print(&report)?;
    Ok(Status::fault_if(!report.is_clean()))
}

/// With the user's own credentials.
fn own_account(args: &ClusterArgs, platform: Platform) -> anyhow::Result<CloudAccount> {
    let scope = match (platform, &args.region) {
        (Platform::OpenStack, Some(_)) => bail!("--region is for AWS; OS_CLOUD chooses the cloud"),
        (_, region) => region.as_deref().unwrap_or_default().trim().to_owned(),
    };
    let account = Arc::new(Account::new(platform, SecretRef::default(), scope));
    let cloud = CloudArgs::default();
    let sources = LiveSources { cluster: args.clone(), ambient_credentials: true, cloud };
    Ok(CloudAccount(sources.engine(None).cloud(&account)?))
}
