//! Cluster API's provider for AWS.

mod spec;

pub use spec::{Cluster, MachineSpec, Spec};
