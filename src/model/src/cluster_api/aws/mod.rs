//! Cluster API's provider for AWS.

mod cluster;
mod image;
mod network;
mod plan;
mod spec;

pub use cluster::Cluster;
pub use spec::*;
