//! Launch plans for AWS, and what can be asked of AWS about them.

mod facts;
mod region;
mod values;

pub use facts::*;
pub use region::is_region_name;
pub use values::*;
