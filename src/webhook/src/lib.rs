//! The admission server: AdmissionReview v1 over HTTPS, and the plain-HTTP admin endpoints.

pub mod admin;
mod admit;
mod metrics;
mod policy;
mod review;
mod routes;
mod server;
pub mod tls;

pub use metrics::Metrics;
pub use policy::POLICY_INVALID;
pub use routes::{MAX_BODY_BYTES, Webhook};
pub use server::serve;
