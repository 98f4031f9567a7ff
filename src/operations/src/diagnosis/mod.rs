//! What holds a Machine that is stuck provisioning or deleting.

mod cause;
mod causes;
mod diagnoser;
mod drain;
mod instance;
mod location;
mod records;
mod stage;

pub use cause::{Cause, Evidence, Root};
pub use causes::triggers_nil_map_panic;
pub use diagnoser::Diagnoser;
pub(crate) use drain::{NodePod, pods_to_evict};
pub(crate) use instance::{in_time, instance_exists};
pub(crate) use location::{LOCATION_ANNOTATION, confirm_absence, recorded_location};
pub(crate) use records::{InstanceRecords, SHARED_REASON, SharedInstance};
pub use stage::Stage;
