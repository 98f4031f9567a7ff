//! The OpenStack providerSpec, and what can be asked of OpenStack about it.

mod address;
mod facts;
mod filter;
mod ports;
mod spec;
pub mod user_data;

pub use address::{Address, Mac, Range};
pub use facts::*;
pub use filter::{Filter, same_name};
pub use ports::{PlannedAddress, PlannedGroup, PlannedPort};
pub use spec::*;
