//! The OpenStack providerSpec, and the plan that its provider would make of it.

mod plan;
mod ports;
mod spec;

pub use spec::*;
