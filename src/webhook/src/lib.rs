//! The admission server: AdmissionReview v1 and its two routes.

mod admission_review;
mod admit;
mod bodies;
mod decision;
mod error;
mod metrics;
mod policy;
mod routes;
mod schedule;
mod tenant;
mod worker_thread;

pub use metrics::Metrics;
pub use routes::Webhook;
pub use worker_thread::WorkerThread;
