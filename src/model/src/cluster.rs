//! What is known about the cluster itself.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::Platform;
use crate::facts::{Cause, Unknown};

/// Without a cluster, any part may be missing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterInfo {
    pub infra_id: Option<String>,
    /// `None` also for a platform that machineguard has no rules for.
    pub platform: Option<Platform>,
    pub region: Option<String>,
    pub version: Option<Version>,
    /// AWS service name to URL.
    pub service_endpoints: BTreeMap<String, String>,
    /// Tags that the AWS provider adds to every instance.
    pub resource_tags: Vec<crate::aws::Tag>,
    pub ip_family: crate::aws::IpFamily,
    /// The API and ingress addresses that float between OpenStack ports.
    pub virtual_ips: Vec<String>,
    pub user_managed_load_balancer: bool,
    /// For calls to the cloud. With `None`, the process's own variables decide.
    pub proxy: Option<Arc<Proxy>>,
    pub tenancy: Arc<crate::tenancy::Tenancy>,
}

/// The cluster-wide proxy, in the terms of `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Proxy {
    pub http: Option<String>,
    pub https: Option<String>,
    pub no_proxy: String,
}

impl Proxy {
    /// Does not repeat the URL.
    pub fn unusable() -> Unknown {
        Unknown::new(Cause::Unavailable, "the cluster-wide Proxy has a URL that cannot be used")
    }
}

/// Its URLs may hold a password.
impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").finish_non_exhaustive()
    }
}

/// An OpenShift release, to the minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    /// Reads `4.9.12` or `4.5.0-0.okd-2020-10-15`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split(['.', '-']).map(str::parse);
        Some(Self { major: numbers.next()?.ok()?, minor: numbers.next()?.ok()? })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        assert!(Version::parse("4.9.59") < Version::parse("4.10.0-0.okd-2022-03-07"));
        assert_eq!(Version::parse("4.10.3"), Some(Version { major: 4, minor: 10 }));
        assert_eq!(Version::parse("nightly"), None);
    }
}
