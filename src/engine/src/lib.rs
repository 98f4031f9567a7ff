//! The one evaluator behind admission and the command line: it runs the rules, fetches the facts
//! that they ask for, and decides what each finding does to the request.

mod cache;
mod connections;
mod credentials;
mod default_origin;
mod dry_run;
mod engine;
mod fair_cache;
mod fetch;
mod judge;
mod look_up;
mod metrics;
pub mod policy;
mod preexisting;
mod review_facts;
mod settings;
mod tenant_reader;
mod verdict;
mod view;

pub use connections::Clouds;
pub use credentials::Ambient;
pub use engine::{Engine, Request};
pub use fetch::WaitLimit;
pub use judge::only_removes;
pub use look_up::CachedFacts;
pub use machineguard_rules::{Change, UncheckedField};
pub use metrics::Metrics;
pub use settings::Settings;
pub use tenant_reader::{NotRead, Reading, TenantReader};
pub use verdict::Verdict;
pub use view::{ClusterView, FixedCluster, names_instance};
