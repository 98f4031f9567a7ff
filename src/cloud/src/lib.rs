//! What a cloud's client implements, what the clients share, and clouds recorded in a file.

pub mod aws_credentials;
mod compute;
pub mod inventory;
mod limiter;
mod owned;
mod provider;

pub use compute::{Compute, CreateError, Instance, Progress, Stage};
pub use limiter::{Failure, Gate};
pub use owned::{Estate, Listing, Removal};
pub use provider::{Cloud, Credentials, Provider};
