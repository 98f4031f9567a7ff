//! Replacing a Machine: its successor runs before it is deleted.

mod cluster_state;
mod control_plane;
mod execute;
mod kubectl;
mod machine;
mod plan;
mod review;
mod setting;
mod successor;
#[cfg(test)]
mod tests;
mod unfinished;

pub use cluster_state::ClusterState;
pub use execute::execute;
pub use kubectl::Kubectl;
pub use plan::{NextAction, Plan, PlanError};
pub use review::review;
pub use setting::{Edit, Setting, SettingError};
pub use unfinished::Unfinished;
