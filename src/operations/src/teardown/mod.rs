//! Removing what a cluster left in its cloud, in the order that lets its security groups go.

mod execute;
mod hosted;
mod liveness;
mod near_ids;
mod plan;
#[cfg(test)]
mod tests;
mod tree;

pub use execute::{Outcome, Progress, execute, lost_volumes};
pub use hosted::{HYPERSHIFT_GROUP, HostedCluster};
pub use liveness::{Liveness, liveness};
pub use near_ids::NearIds;
pub use plan::{LeaveReason, Leftover, Plan, Step};
pub use tree::Holder;
