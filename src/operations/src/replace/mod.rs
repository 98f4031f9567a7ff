//! Replacing a Machine: its successor runs before it is deleted.

mod execute;
mod kubectl;
mod members;
mod plan;
mod review;
mod setting;
mod snapshot;
mod successor;
#[cfg(test)]
mod tests;

pub use execute::{Unfinished, execute};
pub use kubectl::Kubectl;
pub use plan::{Course, Plan, PlanError};
pub use review::review;
pub use setting::{Edit, Setting, SettingError};
pub use snapshot::Snapshot;
