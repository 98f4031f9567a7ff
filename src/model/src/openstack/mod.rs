//! The OpenStack providerSpec, and what can be asked of OpenStack about it.

mod facts;
mod filter;
mod ports;
mod spec;

pub use facts::*;
pub use filter::{Filter, same_name};
pub use ports::{PlannedAddress, PlannedGroup, PlannedPort};
pub use spec::*;
