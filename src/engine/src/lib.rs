//! The one evaluator behind admission and the command line: it runs the rules, fetches the facts
//! that they ask for, and decides what each finding does to the request.

mod blame;
mod cache;
mod connections;
mod judge;
mod metrics;
pub mod policy;
mod review;
mod table;
mod view;

pub use connections::{Ambient, Clouds};
pub use judge::is_way_out;
pub use machineguard_rules::{Change, Gap};
pub use metrics::Metrics;
pub use review::{Engine, Patience, Request, Settings, Verdict};
pub use view::{ClusterView, FixedCluster, names_instance};
