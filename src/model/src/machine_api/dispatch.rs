//! Which cloud a providerSpec is for.

use serde_json::Value;

use crate::Platform;
use crate::decode::value_in_any_case;
use crate::text::is_misspelling;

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

/// Whose rules apply to a providerSpec: those of its `kind`, else those of the cluster's platform,
/// else those of the cloud that it is evidently for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dispatch {
    Missing,
    Supported(Platform),
    WrongCloud {
        spec: Platform,
        cluster: Platform,
    },
    #[default]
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
            _ if OTHER_CLOUDS.iter().any(|cloud| kind.starts_with(cloud)) => Self::Unsupported,
            (None, Some(cluster)) => Self::Supported(cluster),
            (None, None) => evident_platform(value).map_or(Self::Unsupported, Self::Supported),
        }
    }

    /// The `kind` that a raw providerSpec states, or nothing.
    pub fn kind_in(value: &Value) -> &str {
        text_in(value, "kind")
    }

    pub fn platform(self) -> Option<Platform> {
        match self {
            Self::Supported(platform) => Some(platform),
            _ => None,
        }
    }
}

fn text_in<'a>(value: &'a Value, key: &str) -> &'a str {
    value_in_any_case(value, &[key]).and_then(Value::as_str).unwrap_or_default()
}

/// The keys weigh most, because a provider reads them and ignores `kind` and `apiVersion`.
fn evident_platform(value: &Value) -> Option<Platform> {
    let by_keys = |platform| {
        let keys = typical_keys(platform).iter();
        keys.filter(|key| value_in_any_case(value, &[key]).is_some()).count() >= 2
    };
    let by_name = |platform: Platform| {
        let cloud = platform.as_str().to_lowercase();
        let names_cloud = |key| text_in(value, key).to_lowercase().starts_with(&cloud);
        names_cloud("kind")
            || names_cloud("apiVersion")
            || is_misspelling(text_in(value, "kind"), platform.spec_kind())
    };
    only_platform(by_keys).or_else(|| only_platform(by_name))
}

fn only_platform(fits: impl Fn(Platform) -> bool) -> Option<Platform> {
    let mut fitting = Platform::ALL.into_iter().filter(|platform| fits(*platform));
    fitting.next().filter(|_| fitting.next().is_none())
}

/// No other provider has two of these.
fn typical_keys(platform: Platform) -> &'static [&'static str] {
    match platform {
        Platform::Aws => {
            &["ami", "blockDevices", "iamInstanceProfile", "instanceType", "placement"]
        }
        Platform::OpenStack => &["cloudName", "cloudsSecret", "flavor", "serverMetadata"],
    }
}
