//! Cluster API's provider for OpenStack.

mod cluster;
mod params;
mod plan;
mod ports;
mod spec;

pub use cluster::Cluster;
pub(crate) use params::{NameFilter, NameParam, NeutronParam};
pub(crate) use spec::{AddressPair, ImageFilter, ImageParam, PortSpec};
pub use spec::{MachineSpec, Spec};
