//! The Kubernetes API: the client, listings, watches, Leases and Events.

#[cfg(feature = "controller")]
pub mod changes;
mod client;
mod discovery;
mod dry_run;
mod error;
pub mod events;
mod fingerprint;
mod health;
mod info;
mod kubeconfig;
pub mod lease;
mod list_watch;
mod listing;
mod live;
pub mod nodes;
mod policies;
pub mod proxy;
mod reduce;
mod request_timeout;
pub mod resources;
mod tenancy_args;
mod tenants;
mod watch_cache;

pub use client::{ClusterArgs, Connection, client_of_context, no_kubeconfig};
pub use dry_run::{DryRun, dry_run_create};
pub use error::{
    Error, NEVER_GATHERED, NOT_GATHERED, cannot, explain, is_changed_or_gone, not_gathered,
    status_code,
};
pub use fingerprint::fingerprint;
pub use live::{CloudProxy, LiveCluster};
pub use policies::{PolicySnapshot, PolicyWatch, StoredPolicy};
pub use request_timeout::with_timeout;
pub use tenancy_args::TENANT_FLAGS;
pub use tenants::{TenantApi, TenantNamespace, TenantScope, Unlisted};

/// The source of our Events, and the field manager of our writes.
pub const RECONCILER_NAME: &str = "machineguard-reconciler";
