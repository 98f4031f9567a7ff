//! OpenShift's Machine API: Machines, MachineSets and ControlPlaneMachineSets.

pub mod aws;
mod dispatch;
mod launch;
mod machine;
pub mod openstack;
mod schema;
mod view;

pub use dispatch::Dispatch;
pub use schema::{Address, Condition, Hook, LifecycleHooks, MachineSpec, ProviderStatus, Status};
pub use view::View;
