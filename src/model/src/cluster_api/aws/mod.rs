//! Cluster API's provider for AWS.

mod cluster;
mod plan;
mod spec;

pub use cluster::Cluster;
pub use spec::*;
