//! The AWS providerSpec, and the plan that its provider would make of it.

mod plan;
mod spec;

pub use spec::*;
