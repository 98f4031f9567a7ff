//! The AWS providerSpec, and what can be asked of AWS about it.

pub mod credentials;
mod facts;
mod spec;

pub use facts::*;
pub use spec::*;
