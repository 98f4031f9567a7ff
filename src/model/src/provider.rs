//! Which cloud a providerSpec is for, and what it would launch there.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::decode::{DecodeIssue, DecodeIssueKind, Dialect, decode, entry_in_any_case};
use crate::{ClusterInfo, Kind, aws, openstack};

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

#[derive(Clone, Debug, PartialEq)]
pub enum ProviderSpec {
    Aws(Box<aws::Spec>),
    OpenStack(Box<openstack::Spec>),
}

impl ProviderSpec {
    /// Every known field under its proper name, so that two spellings of one spec compare equal.
    pub fn canonical(&self) -> Value {
        match self {
            Self::Aws(spec) => serde_json::to_value(spec),
            Self::OpenStack(spec) => serde_json::to_value(spec),
        }
        .unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct SecretRef {
    pub namespace: String,
    pub name: String,
}

impl SecretRef {
    /// The reference with `namespace` filled in where it names none.
    pub fn or_in(&self, namespace: &str) -> Self {
        let namespace = if self.namespace.is_empty() { namespace } else { &self.namespace };
        Self { namespace: namespace.to_owned(), name: self.name.clone() }
    }

    /// Whether Kubernetes lets a Secret have this name.
    pub fn has_valid_name(&self) -> bool {
        self.name.len() <= 253 && self.name.split('.').all(is_dns_label)
    }

    pub fn has_valid_namespace(&self) -> bool {
        self.namespace.len() <= 63 && is_dns_label(&self.namespace)
    }
}

fn is_dns_label(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.trim_matches('-') == text && text.chars().all(is_allowed)
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Where a spec launches, and with whose credentials.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Account {
    pub platform: Platform,
    pub secret: SecretRef,
    /// The AWS region, or the entry in `clouds.yaml`.
    pub scope: String,
}

/// One spec as the provider would get it.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub spec: ProviderSpec,
    pub account: Arc<Account>,
    pub user_data: Option<SecretRef>,
    overlay: Overlay,
}

/// The fields that a failure domain supplied: (path in the providerSpec, path in the domain list).
pub(crate) type Overlay = Vec<(&'static str, String)>;

impl Launch {
    /// Where the user wrote `field` of this spec: in a failure domain, or in the providerSpec.
    pub fn real_field(&self, kind: Kind, field: &str) -> String {
        let in_domain = self.overlay.iter().find_map(|(supplied, source)| {
            Some(kind.machine_field(&format!(
                "failureDomains.{source}{}",
                field.strip_prefix(supplied)?
            )))
        });
        in_domain.unwrap_or_else(|| kind.provider_field(field))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct FailureDomains {
    aws: Vec<aws::FailureDomain>,
    openstack: Vec<openstack::FailureDomain>,
}

/// Each costs a copy of the spec. A control plane has at most five Machines, which take the first.
const MAX_FAILURE_DOMAINS: usize = 16;

/// What each cloud's providerSpec view provides to [`read`].
pub(crate) trait CloudSpec: Clone + Default + for<'de> Deserialize<'de> {
    type FailureDomain;

    /// Fills in what the stock mutator adds when a Machine is made from this template.
    fn add_stock_defaults(&mut self, _cluster: &ClusterInfo) {}
    fn lay_over(&mut self, domain: &Self::FailureDomain, index: usize) -> Overlay;
    fn account(&self, namespace: &str) -> Account;
    fn user_data(&self, namespace: &str) -> Option<SecretRef>;
    fn into_provider_spec(self) -> ProviderSpec;
}

/// `failure_domains` is given for a ControlPlaneMachineSet, whose template no mutator sees.
pub(crate) fn read(
    platform: Platform,
    value: &Value,
    namespace: &str,
    failure_domains: Option<&FailureDomains>,
    cluster: &ClusterInfo,
) -> (Vec<Launch>, Vec<DecodeIssue>) {
    match platform {
        Platform::Aws => {
            read_as::<aws::Spec>(value, namespace, failure_domains.map(|all| &*all.aws), cluster)
        }
        Platform::OpenStack => read_as::<openstack::Spec>(
            value,
            namespace,
            failure_domains.map(|all| &*all.openstack),
            cluster,
        ),
    }
}

fn read_as<S: CloudSpec>(
    value: &Value,
    namespace: &str,
    failure_domains: Option<&[S::FailureDomain]>,
    cluster: &ClusterInfo,
) -> (Vec<Launch>, Vec<DecodeIssue>) {
    let (mut spec, mut decode_issues) = decode::<S>(value, Dialect::ProviderSpec);
    // Go's YAML reader does not turn the members of an embedded struct into text.
    for issue in decode_issues.iter_mut().filter(|issue| issue.is_of_type_meta()) {
        if let DecodeIssueKind::Unquoted { text } = &issue.kind {
            let found = format!("the unquoted {text}");
            issue.kind = DecodeIssueKind::WrongType { expected: "a string", found };
        }
    }
    if decode_issues.iter().any(|issue| {
        issue.path.is_empty() && matches!(issue.kind, DecodeIssueKind::WrongType { .. })
    }) {
        return (Vec::new(), decode_issues);
    }
    let launch = |spec: S, overlay| Launch {
        account: Arc::new(spec.account(namespace)),
        user_data: spec.user_data(namespace),
        spec: spec.into_provider_spec(),
        overlay,
    };
    if failure_domains.is_some() {
        spec.add_stock_defaults(cluster);
    }
    let in_domain = |(index, domain)| {
        let mut spec = spec.clone();
        let overlay = spec.lay_over(domain, index);
        launch(spec, overlay)
    };
    let launches = match failure_domains {
        None | Some([]) => vec![launch(spec, Overlay::new())],
        Some(domains) => {
            domains.iter().take(MAX_FAILURE_DOMAINS).enumerate().map(in_domain).collect()
        }
    };
    (launches, decode_issues)
}
