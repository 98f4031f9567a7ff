//! The one evaluator behind admission and the command line: it runs the rules, fetches the facts
//! that they ask for, and decides what each finding does to the request.

mod cache;
mod connections;
mod judge;
mod metrics;
pub mod policy;
mod preexisting;
mod review;
mod review_facts;
mod view;

pub use connections::{Ambient, Clouds};
pub use judge::only_removes;
pub use machineguard_rules::{Change, UncheckedField};
pub use metrics::Metrics;
pub use review::{Engine, Request, Settings, Verdict, WaitLimit};
pub use view::{ClusterView, FixedCluster, names_instance};
