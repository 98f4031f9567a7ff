//! The clouds that machineguard has rules for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Read from policies, and written in reports.
#[derive(Serialize, Deserialize, Display, EnumString, IntoStaticStr, JsonSchema)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown)]
pub enum Platform {
    #[serde(rename = "AWS")]
    #[strum(to_string = "AWS")]
    Aws,
    OpenStack,
}

impl Platform {
    pub const ALL: [Self; 2] = [Self::Aws, Self::OpenStack];

    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn spec_kind(self) -> &'static str {
        match self {
            Self::Aws => "AWSMachineProviderConfig",
            Self::OpenStack => "OpenstackProviderSpec",
        }
    }
}

fn unknown(_: &str) -> String {
    "expected aws or openstack".to_owned()
}
