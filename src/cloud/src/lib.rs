//! What a cloud's client implements, what the clients share, and clouds recorded in a file.

mod answers;
pub mod aws_credentials;
mod compute;
pub mod inventory;
mod limiter;
mod owned;
mod provider;

pub use answers::Answers;
pub use compute::{Compute, CreateError, Instance, Progress, Stage};
pub use limiter::{CallLimiter, Failure};
pub use owned::{Listing, OwnedResources, Removal};
pub use provider::{Cloud, Credentials, Provider};
