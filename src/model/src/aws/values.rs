//! The values that specs, plans and questions to AWS share.

use serde::{Deserialize, Serialize};

pub const CLUSTER_TAG_PREFIX: &str = "kubernetes.io/cluster/";
pub const CAPA_TAG_PREFIX: &str = "sigs.k8s.io/cluster-api-provider-aws/cluster/";
/// Each is followed by a cluster's id.
pub const CLUSTER_TAG_PREFIXES: [&str; 2] = [CLUSTER_TAG_PREFIX, CAPA_TAG_PREFIX];
/// EC2's limit for one call.
pub const MAX_FILTER_VALUES: usize = 200;
/// An account's default key for EBS, until it chooses one of its own.
pub const AWS_MANAGED_EBS_KEY: &str = "alias/aws/ebs";

/// A cluster's address families, which the provider gives to every instance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IpFamily {
    #[default]
    Ipv4,
    DualStackIpv4Primary,
    DualStackIpv6Primary,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub name: String,
    pub values: Vec<String>,
}

impl Filter {
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), values: vec![value.into()] }
    }

    /// Matches `value` and nothing else, whatever wildcards it holds.
    pub fn exactly(name: impl Into<String>, value: &str) -> Self {
        if !value.contains(['\\', '*', '?']) {
            return Self::new(name, value);
        }
        Self::new(name, value.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tag {
    pub name: String,
    pub value: String,
}

impl Tag {
    /// The provider sets these itself and drops the user's.
    pub fn is_reserved(&self) -> bool {
        self.name == "Name" || self.name.starts_with(CLUSTER_TAG_PREFIX)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadBalancer {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
}

impl LoadBalancer {
    /// The provider skips any other type.
    pub fn is_registered(&self) -> bool {
        matches!(self.kind.as_str(), "classic" | "network")
    }
}
