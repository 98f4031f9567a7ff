//! Finding what a cluster has in its cloud and does not account for.

mod claim_source;
mod claims;
mod cloud_resources;
mod endangered_volume;
#[cfg(test)]
pub(crate) mod fake;
mod find;
mod guards;
mod listing;
mod origin;
mod search_scope;
mod sweep;
mod tenant_clusters;
mod tenant_search;
#[cfg(test)]
mod tests;

pub use claim_source::{ClaimSource, ClusterClaimSource};
pub use claims::Claims;
pub use cloud_resources::{CloudResources, ResourceName, UnlistedKind};
pub use endangered_volume::EndangeredVolume;
pub use find::{Leak, find};
pub use guards::{Guards, KeepReason};
pub use listing::list_anywhere;
pub(crate) use listing::{ApiGroups, is_forbidden};
use machineguard_model::facts::Unknown;
pub use origin::{CLUSTER_API_ORIGIN, Origins, UNKNOWN_ORIGIN};
pub use search_scope::{CloudAccount, SearchScope};
pub use sweep::{LeakOutcome, Sweep, Sweeper};
pub use tenant_search::{Gap, Searched, TenantLeak, search_tenants};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot list {what}: {reason}")]
    Cluster { what: &'static str, reason: String },
    #[error("cannot look in {place}: {reason}")]
    Cloud { place: String, reason: Unknown },
    #[error("cannot use the credentials of {object}: {reason}")]
    Credentials { object: String, reason: Unknown },
    #[error("cannot delete {resource}: {reason}")]
    Removal { resource: String, reason: Unknown },
    #[error("the cluster's id is unknown: no Infrastructure object gives it, so pass --infra-id")]
    NoInfraId,
    #[error("no Machine or MachineSet names an AWS or OpenStack account to look in")]
    NoAccount,
}
