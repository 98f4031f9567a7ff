//! Removing what a cluster left in its cloud, in the order that lets its security groups go.

mod execute;
mod hosted;
mod near_ids;
mod plan;
mod presence;
#[cfg(test)]
mod tests;
mod tree;

pub use execute::{Outcome, Progress, execute, lost};
pub use hosted::{HYPERSHIFT_GROUP, HostedCluster};
pub use near_ids::NearIds;
pub use plan::{Left, Plan, Reason, Step};
pub use presence::{Presence, presence};
pub use tree::{Holder, Label};
