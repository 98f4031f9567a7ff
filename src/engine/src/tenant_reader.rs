//! What an admission may ask of the API server, whose watches run behind its writes.

use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use machineguard_model::cluster_api::Referent;
use machineguard_model::facts::Unknown;
use machineguard_model::{Family, Object, ObjectName, SecretRef};

#[derive(Clone, Debug)]
pub enum NotRead {
    /// The tenant has asked for too much, or the right is missing. The watches are no worse for it.
    Declined,
    Failed(Unknown),
}

pub type Reading<'a, T> = BoxFuture<'a, Result<T, NotRead>>;

/// Each read is charged to `tenant`, the namespace of the reviewed object.
pub trait TenantReader: Send + Sync {
    /// Fails, with words that name the flag, unless the family is turned on in the namespace.
    fn require(&self, family: Family, namespace: &str) -> Result<(), Unknown>;

    /// Those of [`read_failures`](crate::ClusterView::read_failures) that bear on a tenant.
    fn policy_failure(&self) -> Option<Unknown>;

    fn get<'a>(&'a self, tenant: &'a str, name: &'a ObjectName) -> Reading<'a, Option<Object>>;

    fn users_of<'a>(&'a self, name: &'a ObjectName) -> Reading<'a, Vec<Arc<Referent>>>;

    /// Makes the view's [`secret`](crate::ClusterView::secret) as new as `since`.
    fn read_secret<'a>(
        &'a self,
        tenant: &'a str,
        secret: &'a SecretRef,
        since: Instant,
    ) -> Reading<'a, ()>;
}
