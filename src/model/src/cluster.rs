use std::collections::BTreeMap;
use std::fmt;

use crate::Platform;
use crate::openstack::user_data;

/// What is known about the cluster itself. Without a cluster, any part may be missing.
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

/// The contents of a Secret. `Debug` shows the keys only.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret {
    entries: BTreeMap<String, Vec<u8>>,
    user_data_flaw: Option<user_data::Flaw>,
}

impl Secret {
    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// The value, unless it is missing or empty.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.entries.get(key).map(Vec::as_slice).filter(|value| !value.is_empty())
    }

    /// Why the OpenStack provider could not use it as user data.
    pub fn user_data_flaw(&self) -> Option<user_data::Flaw> {
        self.user_data_flaw
    }

    /// Keeps their keys, and what was learnt from them.
    #[must_use]
    pub fn without_values(mut self, keys: &[&str]) -> Self {
        let dropped = self.entries.iter_mut().filter(|(key, _)| keys.contains(&key.as_str()));
        dropped.for_each(|(_, value)| *value = Vec::new());
        self
    }
}

impl<K: Into<String>, V: Into<Vec<u8>>> FromIterator<(K, V)> for Secret {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        let secret = Self { entries, user_data_flaw: None };
        Self { user_data_flaw: user_data::flaw(&secret), ..secret }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.entries.keys()).finish()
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

    #[test]
    fn debug_output_has_no_secret_value() {
        assert_eq!(
            format!("{:?}", Secret::from_iter([("password", "hunter2")])),
            r#"{"password"}"#
        );
    }
}
