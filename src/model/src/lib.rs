//! What machineguard reasons about: objects, launch plans, facts and findings.
//!
//! Nothing here does I/O.

mod account;
pub mod autoscaling;
pub mod aws;
pub mod bounded;
pub mod capacity;
mod cluster;
pub mod cluster_api;
pub mod decode;
pub mod documents;
pub mod facts;
mod field;
mod finding;
pub mod hypershift;
pub mod image_age;
pub mod instance;
mod kind;
mod launch;
mod links;
pub mod machine_api;
pub mod memory;
pub mod metadata;
pub mod names;
mod object;
pub mod openstack;
mod plan;
mod platform;
mod record;
mod release;
pub mod resource;
mod secret;
mod selector;
pub mod syntax;
pub mod tenancy;
pub mod text;

pub use account::{Access, Account, Identity, IdentityKind, Role, SecretRef};
pub use cluster::{ClusterInfo, Proxy, Version};
pub use field::{Field, FieldPath};
pub use finding::{Action, Finding, Source};
pub use kind::{Family, Kind, KindName};
pub use launch::{Launch, ProviderSpec};
pub use links::{Applied, Links, Referents};
pub use object::{Object, ObjectName, View};
pub use plan::Plan;
pub use platform::Platform;
pub use record::MachineRecord;
pub use release::Behaviour;
pub use secret::Secret;
pub use selector::{Requirement, Selector};
