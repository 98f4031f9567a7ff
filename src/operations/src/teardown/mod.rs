//! Removing what a cluster left in its cloud, in the order that lets its security groups go.

mod execute;
mod hosted;
mod plan;
mod presence;
#[cfg(test)]
mod tests;
mod tree;

pub use execute::{Outcome, Progress, execute};
pub use hosted::{HYPERSHIFT_GROUP, HostedCluster};
pub use plan::{Left, Plan, Reason, Step};
pub use presence::{Presence, Refusal, presence};
pub use tree::{Holder, Label};
