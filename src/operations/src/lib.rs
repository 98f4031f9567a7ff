//! The work beyond admission. Most of it is a pure plan, and then the calls that carry it out.
//!
//! | Modules | Used by |
//! |---|---|
//! | [`audit`], [`capacity`], [`credentials`], [`diagnosis`], [`instances`], [`images`], [`leaks`], [`protection`], [`quota`], [`teardown`] | Both binaries |
//! | [`impact`], [`probe`], [`replace`], [`snapshot`], [`triage`] | The command line |
//! | [`actuator`], [`failed_workers`], [`launchability`] | The reconciler |

mod account_facts;
pub mod actuator;
pub mod age;
pub mod audit;
pub mod capacity;
mod context;
pub mod credentials;
pub mod diagnosis;
pub mod failed_workers;
pub mod images;
pub mod impact;
pub mod instances;
pub mod launchability;
pub mod leaks;
mod originals;
pub mod probe;
pub mod protection;
pub mod quota;
pub mod replace;
pub mod snapshot;
pub mod teardown;
pub mod tenant_objects;
pub mod tenant_words;
mod tenants;
pub mod triage;
mod wait_limit;

pub use context::Context;
pub use tenants::Tenants;
use wait_limit::in_time;
pub use wait_limit::{CLOUD_TIMEOUT, facts_from_now};
