//! The admission server: AdmissionReview v1 over HTTPS, and the plain-HTTP admin endpoints.

pub mod admin;
mod admit;
mod lane;
mod metrics;
mod policy;
mod review;
mod routes;
mod server;
pub mod tls;

pub use lane::Lane;
pub use metrics::Metrics;
pub use policy::POLICY_INVALID;
pub use routes::{MAX_BODY_BYTES, Webhook};
pub use server::serve;
