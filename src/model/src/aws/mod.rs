//! The AWS providerSpec, and what can be asked of AWS about it.

mod facts;
mod region;
mod spec;

pub use facts::*;
pub use region::is_region_name;
pub use spec::*;
