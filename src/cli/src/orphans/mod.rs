//! `machineguard orphans`: what the cluster has in its cloud and does not account for.

mod report;

use std::time::Duration;

use futures::future::join3;
use jiff::Timestamp;
use machineguard_operations::Tenants;
use machineguard_operations::leaks::{
    self, ClaimSource, CloudAccount, ClusterClaimSource, Error, Leak, Origins, SearchScope,
    search_tenants,
};
use machineguard_operations::tenant_objects::clusters_elsewhere;
use machineguard_process::flags;

use self::report::{Orphan, Report};
use crate::output::{self, Format};
use crate::setup::LiveSources;
use crate::status::Status;

const EXAMPLES: &str = "\
Examples:
  machineguard orphans
  machineguard orphans -o json
  machineguard orphans --tenant-namespace team-a

Exit status:
  0  no orphans
  1  orphans found
  2  could not look, or found none and could not look at everything";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Leave out what is younger than this
    #[arg(
        long,
        env = "MACHINEGUARD_ORPHAN_MIN_AGE",
        default_value = "1h",
        value_name = "DURATION",
        value_parser = flags::duration
    )]
    orphan_min_age: Duration,

    /// How to print the report
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,

    #[command(flatten)]
    sources: LiveSources,
}

pub async fn run(args: Args) -> anyhow::Result<Status> {
    let connected = args.sources.connect().await?;
    let (client, api) = (&connected.client, connected.view.tenant_api());
    let engine = args.sources.engine(Some(&connected));
    let (tenants, min_age) = (Tenants::new(client, api, &engine), args.orphan_min_age);

    let cluster = args.sources.claim_source(client);
    let scope = match SearchScope::of_cluster(&engine, &cluster).await {
        Err(Error::Cluster { .. }) if tenants.lack_machine_api().await => Err(Error::NoAccount),
        scope => scope,
    };
    let own_id = scope.as_ref().ok().map(|scope| scope.owner.infra_id.clone());
    let own = async { search(&scope?, &cluster, min_age).await };
    let (named, namespaces) = (api.scope(), connected.namespaces(&args.sources.cluster));
    let elsewhere = clusters_elsewhere(client, &named, namespaces);
    let (own, (searched, unlisted), elsewhere) =
        join3(own, search_tenants(tenants, own_id.as_deref()), elsewhere).await;
    let mut report = match own {
        Ok(report) => report,
        Err(error) if searched.is_empty() && unlisted.is_empty() => {
            elsewhere.iter().for_each(|what| output::warn(format!("not examined: {what}")));
            return Err(error.into());
        }
        Err(Error::NoAccount) => Report::default(),
        Err(error) => Report { not_examined: vec![error.to_string()], ..Report::default() },
    };
    report.cluster = connected.name.clone();
    report.not_examined.extend(unlisted.iter().map(ToString::to_string));
    for mut searched in searched {
        report.too_young += searched.drop_young(min_age, Timestamp::now());
        report.add(searched);
    }
    if report.infra_id.is_some() && report.machines == 0 {
        output::warn("no Machine carries this cluster's id, so orphans may well be in use");
    }
    let status = match (report.orphans.is_empty(), report.is_whole()) {
        (true, true) => Status::Success,
        (true, false) => Status::Error,
        (false, _) => Status::Fault,
    };
    // As in `check`, the namespaces that were not named leave the status as it is.
    report.not_examined.extend(elsewhere);
    args.output.print(&report)?;
    Ok(status)
}

/// Of the Machine API's cluster.
async fn search(
    scope: &SearchScope,
    cluster: &ClusterClaimSource<'_>,
    min_age: Duration,
) -> Result<Report, Error> {
    let cloud = scope.list().await?;
    let claims = cluster.claims().await?;
    let mut origins = Origins::default();
    origins.update(&cloud, &claims);

    let now = Timestamp::now();
    let (young, old): (Vec<Leak>, Vec<Leak>) =
        leaks::find(&cloud, &claims).into_iter().partition(|leak| leak.is_young(min_age, now));
    let orphan = |leak: Leak| {
        let place = scope.account_of(&leak.resource, &cloud).map(CloudAccount::place);
        let origin = origins.of(&leak.resource).map(str::to_owned);
        let report_only = origins.is_cluster_apis(&leak.resource);
        Orphan::new(leak, place.unwrap_or_default(), origin, report_only)
    };
    Ok(Report {
        infra_id: Some(scope.owner.infra_id.clone()),
        places: scope.accounts().map(CloudAccount::place).collect(),
        machines: claims.machines_of(&scope.owner.infra_id),
        too_young: young.len(),
        unlisted: cloud.unlisted.clone(),
        orphans: old.into_iter().map(orphan).collect(),
        ..Report::default()
    })
}
