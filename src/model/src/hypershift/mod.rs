//! HyperShift, which turns each NodePool into a template for one of Cluster API's providers.

mod aws;
mod identity;
mod launch;
mod openstack;
mod schema;

pub(crate) use launch::launch;
pub use schema::{AutoScaling, HostedCluster, NodePool};

/// Where HyperShift has the Cluster API objects of a HostedCluster.
pub fn hosted_namespace(namespace: &str, hosted_cluster: &str) -> String {
    format!("{namespace}-{}", hosted_cluster.replace('.', "-"))
}
