//! What holds a Machine that is stuck, and what ails one that runs.

mod cause;
mod causes;
mod certificate_requests;
mod cluster_api;
mod diagnoser;
mod drain;
mod events;
mod instance;
mod location;
mod nodes;
mod partial;
mod provider_error;
mod records;
mod redaction;
mod stage;

pub use cause::{Cause, Evidence, Root};
pub(crate) use causes::CANNOT_BE_REBUILT;
pub use causes::triggers_nil_map_panic;
pub use certificate_requests::CertificateRequest;
pub(crate) use cluster_api::{Members, PASSING as PASSING_IN_CLUSTER_API, Related};
pub use diagnoser::Diagnoser;
pub(crate) use drain::{NodePod, pods_to_evict};
pub(crate) use location::{LOCATION_ANNOTATION, confirm_absence, recorded_location};
pub use partial::Partial;
pub(crate) use partial::read_until_failure;
pub(crate) use provider_error::gist;
pub(crate) use records::{InstanceRecords, SHARED_REASON, SharedInstance};
pub(crate) use redaction::redacted;
pub use stage::Stage;
