//! The jobs. A new one is registered in [`all`].
//!
//! The [`actuator`] alone makes no passes: it works for as long as it holds a second Lease.

pub mod actuator;
mod audit;
mod backfill;
mod diagnose;
mod hosted;
mod orphans;
mod policy_status;
mod protect;
mod replace;

use prometheus_client::registry::Registry;

use crate::args::Args;
use crate::job::NamedJob;

pub fn all(args: &Args, registry: &mut Registry) -> Vec<NamedJob> {
    let Args { stuck_after, replace_pause: pause, .. } = *args;
    let max_deletions = args.orphans.orphan_max_deletions;
    let mut jobs: Vec<NamedJob> = vec![
        ("audit", Box::new(audit::Audit::new(args.reports, registry))),
        ("diagnose", Box::new(diagnose::Diagnose::new(stuck_after, args.inspect_pods, registry))),
        ("orphans", Box::new(orphans::Orphans::new(&args.orphans, registry))),
        ("hosted", Box::new(hosted::Hosted { args: args.hosted.clone(), max_deletions })),
        ("policies", Box::new(policy_status::PolicyStatus::default())),
    ];
    if args.backfill {
        jobs.push(("backfill", Box::new(backfill::Backfill)));
    }
    if args.replace_failed_workers {
        jobs.push(("replace", Box::new(replace::Replace { stuck_after, pause })));
    }
    if args.protect_images {
        let secret = args.protect_credentials_secret.clone();
        jobs.push(("protect", Box::new(protect::Protect::new(secret, registry))));
    }
    jobs
}
