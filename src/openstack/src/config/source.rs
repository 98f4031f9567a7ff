//! Where a `clouds.yaml` comes from: a Secret, which is only data, or the user's own files.

use std::sync::OnceLock;

use machineguard_cloud::Credentials;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::openstack::no_such_cloud;
use machineguard_model::{Account, Behaviour, ClusterInfo, Secret, SecretRef};
use osauth::InterfaceType;

use super::own::{self, Environment};
use super::stock::{self, Reading};
use super::{Config, ConfigError};

pub struct Source {
    credentials: Credentials,
    secret_name: SecretRef,
    cloud: String,
    cluster: ClusterInfo,
    stock_reading: OnceLock<Reading>,
}

impl Source {
    pub fn new(account: &Account, credentials: Credentials, cluster: &ClusterInfo) -> Self {
        let chosen = match credentials {
            Credentials::Ambient => Environment::of_process().cloud().map(str::to_owned),
            Credentials::Secret { .. } => None,
        };
        Self {
            credentials,
            secret_name: account.secret.clone(),
            cloud: chosen.unwrap_or_else(|| account.scope.clone()),
            cluster: cluster.clone(),
            stock_reading: OnceLock::new(),
        }
    }

    /// The name of the entry in `clouds.yaml`.
    pub fn cloud(&self) -> &str {
        &self.cloud
    }

    pub fn is_secret(&self) -> bool {
        matches!(self.credentials, Credentials::Secret { .. })
    }

    /// Blocks on the disk for the user's own credentials.
    pub fn load(&self) -> Result<Config, ConfigError> {
        match &self.credentials {
            Credentials::Secret { secret, ca_bundle } => {
                let mut config = from_secret(secret, ca_bundle.as_deref(), &self.cloud)?;
                // Older providers use the public endpoints, which pods are sure to reach.
                if !self.cluster.has(Behaviour::OpenStackReadsEndpointType) {
                    config.endpoints.set_interfaces(InterfaceType::Public);
                }
                Ok(config)
            }
            Credentials::Ambient => own::load(&Environment::of_process(), &self.cloud),
        }
    }

    /// The provider never reads the user's own files.
    pub fn stock_reading(&self) -> &Reading {
        self.stock_reading.get_or_init(|| match &self.credentials {
            Credentials::Secret { secret, .. } if secret.has("clouds.yaml") => {
                let file = secret.get("clouds.yaml").unwrap_or_default();
                stock::read(file, &self.cloud, &self.cluster)
            }
            _ => Reading::Unread,
        })
    }

    pub fn no_such_cloud(&self) -> Unknown {
        no_such_cloud(&self.secret_name, &self.cloud)
    }

    pub fn unusable(&self, error: &ConfigError) -> Unknown {
        let Credentials::Secret { secret, .. } = &self.credentials else {
            let detail = format!("your OpenStack credentials are unusable: {error}");
            return Unknown::new(Cause::Credentials, detail);
        };
        let cause = match error {
            _ if *self.stock_reading() == Reading::NoSuchCloud => return self.no_such_cloud(),
            ConfigError::NoKey if !secret.has("clouds.yaml") => Cause::NoCredentials,
            _ => Cause::Credentials,
        };
        Unknown::new(cause, format!("Secret {} is unusable: {error}", self.secret_name))
    }
}

/// The installer leaves a `cacert` path in the Secret's `clouds.yaml`. It is never opened.
fn from_secret(
    secret: &Secret,
    cluster_bundle: Option<&str>,
    cloud: &str,
) -> Result<Config, ConfigError> {
    let file = secret.get("clouds.yaml").ok_or(ConfigError::NoKey)?;
    let written = |bundle: &&[u8]| !bundle.trim_ascii().is_empty();
    let bundle = [secret.get("cacert"), cluster_bundle.map(str::as_bytes)]
        .into_iter()
        .flatten()
        .find(written);
    Config::parse(file, cloud, bundle)
}

#[cfg(test)]
mod tests {
    use machineguard_model::{Platform, Version};
    use osauth::EndpointFilters;

    use super::*;
    use crate::config::Trust;

    const CLOUDS_YAML: &str = "clouds: {lab: {cacert: /no/such/file, endpoint_type: internal, \
        auth: {auth_url: 'https://keystone.test', username: u, password: p}}}";

    #[test]
    fn a_secret_trusts_its_own_key_then_the_clusters_bundle_and_never_a_path() {
        let trust = |key: &str, cluster| {
            let secret = Secret::from_iter([("clouds.yaml", CLOUDS_YAML), ("cacert", key)]);
            from_secret(&secret, cluster, "lab").unwrap().trust
        };
        assert_eq!(trust("own", Some("cluster")), Trust::Bundle(b"own".into()));
        assert_eq!(trust("\n", Some("cluster")), Trust::Bundle(b"cluster".into()));
        assert_eq!(trust("", None), Trust::System);
    }

    #[test]
    fn a_secrets_endpoint_type_counts_from_4_16() {
        let name = SecretRef { namespace: "n".to_owned(), name: "s".to_owned() };
        let account = Account::new(Platform::OpenStack, name, "lab");
        for (release, interface) in [
            ("4.15", InterfaceType::Public),
            ("4.16", InterfaceType::Internal),
            ("unknown", InterfaceType::Internal),
        ] {
            let secret = Secret::from_iter([("clouds.yaml", CLOUDS_YAML)]).into();
            let cluster =
                ClusterInfo { version: Version::parse(release), ..ClusterInfo::default() };
            let source =
                Source::new(&account, Credentials::Secret { secret, ca_bundle: None }, &cluster);
            let expected = EndpointFilters::default().with_interfaces(interface);
            assert_eq!(source.load().unwrap().endpoints, expected, "{release}");
        }
    }
}
