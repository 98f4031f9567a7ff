//! The OpenStack providerSpec, and the plan that its provider would make of it.

mod ports;
mod spec;

pub use ports::{PlannedAddress, PlannedGroup, PlannedPort};
pub use spec::*;
