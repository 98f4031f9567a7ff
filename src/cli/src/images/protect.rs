//! `machineguard images --protect` and `--unprotect`: plan, ask, and change the cloud.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use machineguard_model::Account;
use machineguard_model::text::{counted, quoted};
use machineguard_operations::images;
use machineguard_operations::protection::{
    ManagedImages, Plan, Reach, is_infra_id, managed_images,
};

use super::protect_report::Report;
use super::{Args, sources};
use crate::confirmation;
use crate::status::Status;

const HEADING: &str = "Protection";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("protection").args(["protect", "unprotect"]))]
pub struct ProtectArgs {
    /// Plan to protect the images in use from deletion, and to lift our protection from the rest
    #[arg(long, help_heading = HEADING)]
    protect: bool,

    /// Plan to give up all protection that is held for one cluster. With --platform and
    /// --infra-id it needs no cluster, and uses your own credentials
    #[arg(long, help_heading = HEADING, conflicts_with_all = ["paths", "all_contexts"])]
    unprotect: bool,

    /// Also change the images in the accounts of Cluster API and HyperShift, with their credentials
    #[arg(long, help_heading = HEADING, requires = "protection")]
    in_tenant_accounts: bool,

    /// Carry the plan out, after asking
    #[arg(long, help_heading = HEADING, requires = "protection")]
    execute: bool,

    /// Do not ask
    #[arg(long, help_heading = HEADING, requires = "execute")]
    yes: bool,
}

impl ProtectArgs {
    pub fn is_asked_for(&self) -> bool {
        self.protect || self.unprotect
    }
}

pub async fn run(args: &Args) -> anyhow::Result<Status> {
    let ProtectArgs { execute, yes, .. } = args.protection;
    let is_live = args.sources.inventories.is_empty() && !args.sources.offline;
    ensure!(
        is_live || !(execute || args.protection.unprotect),
        "this needs the real cloud, so leave out --inventory and --offline"
    );
    let asks = confirmation::is_needed(execute, yes)?;

    let mut report = plan(args).await?;
    let changes = report.plan.changes().len();
    if asks && changes > 0 {
        args.output.print_plan(&report.overview())?;
        confirmation::ask(&format!("Type yes to change {}", counted(changes, "image")), "yes")?;
        // The question may have waited for long, and a set may have taken up an image since.
        let fresh = plan(args).await?;
        let is_same = fresh.plan.changes() == report.plan.changes();
        ensure!(is_same, "the plan no longer holds, so nothing was changed; run this again");
        report = fresh;
    }
    let lacks_permission =
        execute && report.plan.execute(|listed| Ok(Arc::clone(&listed.cloud))).await;
    report.executed = execute;
    args.output.print(&report)?;
    if lacks_permission && !args.sources.live.ambient_credentials && !report.clusters.is_empty() {
        anstream::eprintln!("help: to use your own AWS profile, add --ambient-credentials");
    }
    Ok(report.status())
}

async fn plan(args: &Args) -> anyhow::Result<Report> {
    if args.protection.unprotect { plan_release(args).await } else { plan_protection(args).await }
}

async fn plan_protection(args: &Args) -> anyhow::Result<Report> {
    let sources::Examined { sources, mut gaps, clusters, openstack_clients, .. } =
        sources::examine(args).await?;
    let mut managed = ManagedImages::new();
    for (client, is_asked_about) in &openstack_clients {
        match managed_images(client).await {
            Ok(found) => managed.extend(found),
            // To protect one of those would leave the deletion of a hosted cluster stuck.
            Err(error) if *is_asked_about => {
                bail!("cannot tell which images a controller has to delete: {error}")
            }
            Err(error) => gaps.add(false, [format!("images that a controller deletes: {error}")]),
        }
    }
    let listing = images::list(&sources, gaps, Timestamp::now());
    let has_silent_context = listing.unasked_gaps > 0;
    let reach = if args.protection.in_tenant_accounts { Reach::AlsoTenants } else { Reach::Own };
    let plan = Plan::protect(listing, &managed, reach);
    Ok(Report { plan, clusters, has_silent_context, released: None, executed: false })
}

async fn plan_release(Args { sources, protection, .. }: &Args) -> anyhow::Result<Report> {
    let flags = &sources.live.cluster;
    ensure!(flags.contexts.len() <= 1, "--unprotect is for one cluster, so give one --context");
    // Only the cluster says which accounts its tenants have.
    let without_cluster = flags.infra_id.as_ref().filter(|_| !protection.in_tenant_accounts);
    let (infra_id, clusters, listing) = if let Some(id) = without_cluster {
        let engine = sources.live.engine(None);
        let account = Account::of_installation(&engine.view().info(), flags.namespace());
        let account = Arc::new(account.context("--unprotect --infra-id needs --platform")?);
        (id.trim().to_owned(), Vec::new(), images::of_accounts(&engine, [&account]).await)
    } else {
        let (cluster, engine) = sources.cluster_and_engine().await?;
        let objects = match protection.in_tenant_accounts {
            true => cluster.all_objects(&sources.live, &engine).await?,
            false => cluster.own_objects(&sources.live).await?,
        };
        let advice = "give --platform and --infra-id";
        ensure!(!objects.is_empty(), "no Machine or set names a cloud account, so {advice}");
        let id = cluster.name.infra_id.clone();
        let id = id.with_context(|| format!("the cluster has no id, so {advice}"))?;
        let accounts = objects.iter().flat_map(|it| &it.launches).map(|it| &it.account);
        let accounts = accounts.filter(|account| account.is_open());
        (id, vec![cluster.name], images::of_accounts(&engine, accounts).await)
    };
    ensure!(is_infra_id(&infra_id), "{} is not a cluster's id", quoted(&infra_id));
    let plan = Plan::unprotect(listing, &infra_id);
    let released = Some(infra_id);
    Ok(Report { plan, clusters, has_silent_context: false, released, executed: false })
}
