//! The work of the stock `machine-controller` container: one Machine, one instance.
//!
//! `state_machine` decides, `tasks` acts, and `reconcile` alternates the two for one Machine. The
//! reconciler says when, by the stock controller's Lease.

mod drain;
mod editor;
mod reconcile;
mod state_machine;
mod tasks;
#[cfg(test)]
mod tests;
mod user_data;

pub use drain::Drains;
pub(crate) use editor::INSTANCE_LABELS;
pub use reconcile::{Error, Scope, reconcile};
pub use state_machine::{Outcome, Problem, is_waiting};
