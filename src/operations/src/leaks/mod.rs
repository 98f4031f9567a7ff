//! Finding what a cluster has in its cloud and does not account for.

mod claim_source;
mod claims;
mod collateral;
#[cfg(test)]
pub(crate) mod fake;
mod find;
mod listing;
mod origin;
mod survey;
mod sweep;
#[cfg(test)]
mod tests;

pub use claim_source::{ClaimSource, ClusterClaimSource};
pub use claims::Claims;
pub use collateral::Collateral;
pub use find::{Leak, find};
pub use listing::list_anywhere;
use machineguard_model::facts::Unknown;
pub use origin::{Origins, UNPROVEN};
pub use survey::{CloudAccount, SearchScope, Survey, UnlistedKind};
pub use sweep::{Guards, KeepReason, Sighted, Sweep, Sweeper};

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
