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
mod tenant_orphans;

use prometheus_client::registry::Registry;

use crate::args::Args;
use crate::job::NamedJob;

pub fn all(args: &Args, registry: &mut Registry) -> Vec<NamedJob> {
    let Args { stuck_after, replace_pause: pause, .. } = *args;
    let max_deletions = args.orphans.orphan_max_deletions;
    let (audit, tenant_audit) = audit::Audit::new(args.reports, registry);
    let mut jobs: Vec<NamedJob> =
        vec![("policies", Box::new(policy_status::PolicyStatus::default()))];
    if !args.cluster.tenant_namespaces.is_empty() {
        let orphans = tenant_orphans::TenantOrphans::new(args.orphans.orphan_min_age, registry);
        jobs.push(("tenant-audit", Box::new(tenant_audit)));
        jobs.push(("tenant-orphans", Box::new(orphans)));
    }
    // The rest work on the Machine API's objects, or with its credentials.
    if args.cluster.namespaces.is_empty() {
        return jobs;
    }
    let diagnose = diagnose::Diagnose::new(stuck_after, args.inspect_pods, registry);
    jobs.push(("audit", Box::new(audit)));
    jobs.push(("diagnose", Box::new(diagnose)));
    jobs.push(("orphans", Box::new(orphans::Orphans::new(&args.orphans, registry))));
    jobs.push(("hosted", Box::new(hosted::Hosted { args: args.hosted.clone(), max_deletions })));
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
