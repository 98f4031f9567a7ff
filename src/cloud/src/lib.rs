//! What a cloud's client implements, what the clients share, and clouds recorded in a file.

pub mod aws_credentials;
pub mod aws_profiles;
mod compute;
mod fresh_facts;
mod in_use;
pub mod inventory;
mod limiter;
mod owned;
mod protection;
mod provider;
mod statuses;
mod trust_roots;

pub use compute::{Compute, CreateError, Instance, Progress, Stage};
pub use fresh_facts::FreshFacts;
pub use in_use::InUse;
pub use limiter::{CallLimiter, Failure};
pub use owned::{Listing, OwnedResources, Removal};
pub use protection::{ImageProtection, MARK_PREFIX, ProtectionChange, ProtectionState};
pub use provider::{Cloud, Credentials, Provider};
pub use statuses::{Statuses, listed_or_by_id};
pub use trust_roots::trust_roots_modified;
