//! The AWS providerSpec, and the plan that its provider would make of it.

mod spec;

pub use spec::*;
