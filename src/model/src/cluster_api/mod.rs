//! Cluster API, with its providers for AWS (CAPA) and OpenStack (CAPO).
//!
//! An object is read on its own, and has launches only once it is [linked](crate::Object::linked).

pub mod aws;
mod chain;
pub mod identity;
mod launches;
mod linker;
pub mod names;
pub mod openstack;
mod referent;
mod schema;
mod status;
mod view;

pub(crate) use launches::spare;
pub(crate) use linker::{Followed, Linker};
pub use referent::{Body, Referent};
pub use schema::{Cluster, Link, Machines};
pub(crate) use schema::{at, read_at};
pub use view::{BrokenLink, Idle, LinkFault, MachineContext, View};
