//! `machineguard orphans`: what the cluster has in its cloud and does not account for.

use std::collections::BTreeSet;
use std::fmt;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use machineguard_model::resource::Ownership;
use machineguard_model::text::{counted, one_line};
use machineguard_operations::leaks::{
    self, ClaimSource, CloudAccount, ClusterClaimSource, Leak, Origins, SearchScope, UNPROVEN,
    UnlistedKind,
};
use machineguard_operations::teardown::Label;
use machineguard_process::flags;
use serde::Serialize;

use crate::live_sources::LiveSources;
use crate::output::Format;

const EXAMPLES: &str = "\
Examples:
  machineguard orphans
  machineguard orphans -o json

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

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = args.sources.cluster.client().await?;
    let client = client.context("no cluster to compare the cloud with: pass --kubeconfig")?;
    let engine = args.sources.cluster_engine(&client).await?;

    let claim_source =
        ClusterClaimSource { client: &client, namespaces: &args.sources.cluster.namespaces };
    let scope = SearchScope::of_cluster(&engine, &claim_source).await?;
    let survey = scope.survey().await?;
    let claims = claim_source.claims().await?;

    let mut origins = Origins::default();
    origins.update(&survey, &claims);

    let now = Timestamp::now();
    let (young, old): (Vec<Leak>, Vec<Leak>) = leaks::find(&survey, &claims)
        .into_iter()
        .partition(|leak| leak.is_young(args.orphan_min_age, now));
    let orphan = |leak: Leak| {
        let place =
            scope.site_of(&leak.resource, &survey).map(CloudAccount::place).unwrap_or_default();
        let origin = origins.of(&leak.resource).map(str::to_owned);
        Orphan::new(leak, place, origin, now)
    };
    let report = Report {
        infra_id: &scope.owner.infra_id,
        places: scope.sites.iter().map(CloudAccount::place).collect(),
        machines: claims.machines_of(&scope.owner.infra_id),
        too_young: young.len(),
        unlisted: survey.unlisted(),
        orphans: old.into_iter().map(orphan).collect(),
    };
    if report.machines == 0 {
        anstream::eprintln!(
            "warning: no Machine carries this cluster's id, so orphans may well be in use"
        );
    }
    args.output.print(&report)?;
    Ok(ExitCode::from(match (report.orphans.as_slice(), report.unlisted) {
        ([], []) => 0,
        ([], _) => 2,
        _ => 1,
    }))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    infra_id: &'a str,
    places: BTreeSet<String>,
    machines: usize,
    too_young: usize,
    unlisted: &'a [UnlistedKind],
    orphans: Vec<Orphan>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Orphan {
    #[serde(flatten)]
    label: Label,
    #[serde(skip)]
    title: String,
    state: String,
    place: String,
    created_at: Option<Timestamp>,
    age_seconds: Option<u64>,
    ownership: String,
    evidence: String,
    /// What shows that a machine controller launched it.
    origin: Option<String>,
    protected: bool,
}

impl Orphan {
    fn new(leak: Leak, place: String, origin: Option<String>, now: Timestamp) -> Self {
        let age_seconds = leak.age(now).map(|age| age.as_secs());
        let Leak { resource, evidence, .. } = leak;
        Self {
            label: Label::from(&resource),
            title: resource.to_string(),
            state: resource.state,
            place,
            created_at: resource.created_at,
            age_seconds,
            ownership: match resource.ownership {
                Ownership::Owned(mark) | Ownership::Foreign(mark) => mark,
                Ownership::Unmarked => String::new(),
            },
            evidence,
            origin,
            protected: resource.protected,
        }
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for orphan in &self.orphans {
            let Orphan { title, place, state, ownership, evidence, .. } = orphan;
            let age = orphan.age_seconds.map_or_else(|| "of unknown age".to_owned(), age);
            let protected = if orphan.protected { ", protected" } else { "" };
            writeln!(f, "{title} in {}: {}, {age}{protected}", one_line(place), one_line(state))?;
            writeln!(f, "  owned: {}\n  {}", one_line(ownership), one_line(evidence))?;
            match &orphan.origin {
                Some(origin) => writeln!(f, "  a Machine's: {}", one_line(origin)),
                None => writeln!(f, "  may be in use: {UNPROVEN}"),
            }?;
        }
        for unlisted_kind in self.unlisted {
            writeln!(f, "{}", one_line(&unlisted_kind.to_string()))?;
        }
        if self.orphans.is_empty() && !self.unlisted.is_empty() {
            return writeln!(
                f,
                "cannot tell whether cluster {} has orphans",
                one_line(self.infra_id)
            );
        }
        let count = counted(self.orphans.len(), "orphan");
        write!(f, "{count} of cluster {}", one_line(self.infra_id))?;
        match self.too_young {
            0 => writeln!(f),
            young => writeln!(f, ", and {young} younger than --orphan-min-age"),
        }
    }
}

pub fn age(seconds: u64) -> String {
    let rounded = if seconds < 60 { seconds } else { seconds - seconds % 60 };
    format!("{:#} old", SignedDuration::from_secs(rounded.try_into().unwrap_or(i64::MAX)))
}
