//! The admission server: AdmissionReview v1 and its two routes.

mod admit;
mod metrics;
mod policy;
mod refusal;
mod review;
mod routes;
mod schedule;
mod uploads;
mod worker_thread;

pub use metrics::Metrics;
pub use policy::POLICY_INVALID;
pub use routes::Webhook;
pub use uploads::MAX_BODY_BYTES;
pub use worker_thread::WorkerThread;
