//! The clouds that machineguard has rules for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
pub enum Platform {
    #[serde(rename = "AWS")]
    Aws,
    OpenStack,
}

impl Platform {
    pub const ALL: [Self; 2] = [Self::Aws, Self::OpenStack];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Aws => "AWS",
            Self::OpenStack => "OpenStack",
        }
    }

    pub fn spec_kind(self) -> &'static str {
        match self {
            Self::Aws => "AWSMachineProviderConfig",
            Self::OpenStack => "OpenstackProviderSpec",
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected aws or openstack")]
pub struct UnknownPlatform;

impl FromStr for Platform {
    type Err = UnknownPlatform;

    fn from_str(name: &str) -> Result<Self, UnknownPlatform> {
        Self::ALL
            .into_iter()
            .find(|platform| platform.as_str().eq_ignore_ascii_case(name))
            .ok_or(UnknownPlatform)
    }
}
