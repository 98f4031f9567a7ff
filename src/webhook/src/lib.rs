//! The admission server: AdmissionReview v1 over HTTPS, and the plain-HTTP admin endpoints.

pub mod admin;
mod admit;
mod connections;
mod lane;
mod metrics;
mod policy;
mod refusal;
mod review;
mod routes;
mod schedule;
mod server;
pub mod tls;
mod uploads;

pub use lane::Lane;
pub use metrics::Metrics;
pub use policy::POLICY_INVALID;
pub use routes::Webhook;
pub use server::Port;
pub use uploads::MAX_BODY_BYTES;
