//! A providerSpec as the provider gets it: decoded, and once per failure domain.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::{aws, openstack};
use crate::decode::{DecodeIssue, DecodeIssueKind, Dialect, decode};
use crate::launch::{Origin, Place};
use crate::{Account, ClusterInfo, Kind, Launch, Platform, ProviderSpec, SecretRef};

/// The fields that a failure domain supplied: (path in the providerSpec, path in the domain list).
pub(crate) type Overlay = Vec<(&'static str, String)>;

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
    let origin = |(field, source): (&str, String)| {
        let path = Kind::ControlPlaneMachineSet.machine_field(&format!("failureDomains.{source}"));
        Origin { field: field.to_owned(), place: Place::Own { path } }
    };
    let launch = |spec: S, overlay: Overlay| Launch {
        account: Arc::new(spec.account(namespace)),
        user_data: spec.user_data(namespace),
        spec: spec.into_provider_spec(),
        origins: overlay.into_iter().map(origin).collect(),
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
