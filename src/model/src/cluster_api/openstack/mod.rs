//! Cluster API's provider for OpenStack.

mod spec;

pub use spec::{Cluster, MachineSpec, Spec};
