//! How far sets can grow, alone and together.

mod autoscaler_limits;
mod census;
mod footprint;
mod members;
mod places;
mod report;
mod shortages;
mod stored;
mod zone_loss;

pub use census::Census;
pub use members::{Member, stands_for_machines};
pub use report::{Capacity, LimitRow, MasterRoom, SetRow};
pub use shortages::Shortages;
pub use stored::{StoredAutoscalers, count_nodes};
pub use zone_loss::{LostZone, UnusedZone};
