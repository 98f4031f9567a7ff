//! What machineguard reasons about: Machine API objects, providerSpecs, facts and findings.
//!
//! Nothing here does I/O.

pub mod aws;
pub mod bounded;
mod cluster;
pub mod decode;
pub mod documents;
pub mod facts;
mod finding;
pub mod memory;
pub mod names;
pub mod object;
pub mod openstack;
mod provider;
mod record;
mod release;
pub mod resource;
mod selector;
pub mod text;

pub use cluster::{ClusterInfo, Secret, Version};
pub use finding::{Action, Finding};
pub use object::{Kind, Object, ObjectName};
pub use provider::{Account, Dispatch, Launch, Platform, ProviderSpec, SecretRef};
pub use record::MachineRecord;
pub use release::Behaviour;
pub use selector::{Requirement, Selector};
