//! Launch plans for AWS, and what can be asked of AWS about them.

mod choice;
mod demands;
mod facts;
mod image_search;
mod plan;
mod quotas;
mod region;
mod resolve;
mod values;

pub use choice::{Resolved, Unmatched};
pub use demands::SPREAD_GROUP_SIZE;
pub use facts::*;
pub use image_search::ImageSearch;
pub use plan::*;
pub use quotas::*;
pub use region::is_region_name;
pub use resolve::list_images;
pub use values::*;
