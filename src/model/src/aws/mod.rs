//! Launch plans for AWS, and what can be asked of AWS about them.

mod facts;
mod plan;
mod region;
mod resolve;
mod values;

pub use facts::*;
pub use plan::*;
pub use region::is_region_name;
pub use resolve::list_images;
pub use values::*;
