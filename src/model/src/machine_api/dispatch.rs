//! Which cloud a providerSpec is for.

use serde_json::Value;

use crate::Platform;
use crate::decode::entry_in_any_case;

/// How the `kind` of the other Machine API providers starts.
const OTHER_CLOUDS: [&str; 12] = [
    "Alibaba",
    "Azure",
    "BareMetal",
    "Equinix",
    "GCP",
    "IBMCloud",
    "Kubevirt",
    "Libvirt",
    "Nutanix",
    "Ovirt",
    "PowerVS",
    "VSphere",
];

/// Whose rules apply to a providerSpec: those of its `kind`, else those of the cluster's platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dispatch {
    Missing,
    Supported(Platform),
    WrongCloud { spec: Platform, cluster: Platform },
    Unsupported,
}

impl Dispatch {
    pub(crate) fn of(value: &Value, cluster: Option<Platform>) -> Self {
        if value.is_null() {
            return Self::Missing;
        }
        let kind = Self::kind_in(value);
        let named = Platform::ALL
            .into_iter()
            .find(|platform| platform.spec_kind().eq_ignore_ascii_case(kind));
        match (named, cluster) {
            (Some(spec), Some(cluster)) if spec != cluster => Self::WrongCloud { spec, cluster },
            (Some(spec), _) => Self::Supported(spec),
            (None, Some(cluster)) if !OTHER_CLOUDS.iter().any(|cloud| kind.starts_with(cloud)) => {
                Self::Supported(cluster)
            }
            (None, _) => Self::Unsupported,
        }
    }

    /// The `kind` that a raw providerSpec states, or nothing.
    pub fn kind_in(value: &Value) -> &str {
        let entry = value.as_object().and_then(|map| entry_in_any_case(map, "kind"));
        entry.and_then(|(_, kind)| kind.as_str()).unwrap_or_default()
    }

    pub fn platform(self) -> Option<Platform> {
        match self {
            Self::Supported(platform) => Some(platform),
            _ => None,
        }
    }
}
