//! Credentials that an operator names for HostedClusters.

use std::str::FromStr;

use crate::SecretRef;
use crate::syntax::{is_dns_label, is_dns_subdomain};

/// `NAMESPACE[/CLUSTER]=NAMESPACE/SECRET`. There is no wildcard, which would give one account to
/// whoever can create a HostedCluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostedCredentials {
    pub namespace: String,
    /// `None` for every HostedCluster of the namespace.
    pub cluster: Option<String>,
    pub secret: SecretRef,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("write NAMESPACE[/CLUSTER]=NAMESPACE/SECRET, as in clusters/blue=machineguard/blue-aws")]
pub struct InvalidHostedCredentials;

impl FromStr for HostedCredentials {
    type Err = InvalidHostedCredentials;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (clusters, secret) = text.trim().split_once('=').ok_or(InvalidHostedCredentials)?;
        let (namespace, name) = secret.split_once('/').ok_or(InvalidHostedCredentials)?;
        let secret = SecretRef { namespace: namespace.to_owned(), name: name.to_owned() };
        let (namespace, cluster) =
            clusters.split_once('/').map_or((clusters, None), |(of, name)| (of, Some(name)));
        if !(is_dns_label(namespace) && cluster.is_none_or(is_dns_subdomain) && secret.can_exist())
        {
            return Err(InvalidHostedCredentials);
        }
        Ok(Self { namespace: namespace.to_owned(), cluster: cluster.map(str::to_owned), secret })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tenancy::Tenancy;

    #[test]
    fn a_cluster_wins_over_its_namespace_and_another_namespace_gets_nothing() {
        let named = ["a/blue=ours/blue", "a=ours/a"].map(|it| it.parse().unwrap());
        let tenancy = Tenancy { hosted_credentials: named.into(), ..Tenancy::default() };
        let secret = |of, name| tenancy.of_hosted_cluster(of, name).map(ToString::to_string);
        assert_eq!(secret("a", "blue").unwrap(), "ours/blue");
        assert_eq!(secret("a", "green").unwrap(), "ours/a");
        assert_eq!(secret("b", "blue"), None);
    }

    #[test]
    fn wildcards_and_halves_are_refused() {
        for text in ["", "a", "a=secret", "*=ours/a", "a/*=ours/a", "=ours/a", "a/=ours/a", "a=b/"]
        {
            assert_eq!(text.parse::<HostedCredentials>(), Err(InvalidHostedCredentials), "{text}");
        }
    }
}
