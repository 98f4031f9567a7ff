//! Where a `clouds.yaml` comes from: a Secret, which is only data, or the user's own files.

use std::sync::OnceLock;

use machineguard_cloud::Credentials;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::openstack::no_such_cloud;
use machineguard_model::{Account, Behaviour, ClusterInfo, Identity, Proxy, Secret, SecretRef};
use osauth::InterfaceType;

use super::own::{self, Environment};
use super::stock::{self, Reading};
use super::{Config, ConfigError, Trust};
use crate::session::has_certificate;

pub struct Source {
    credentials: Credentials,
    secret_name: SecretRef,
    cloud: String,
    /// `None` under the Machine API.
    identity: Option<Identity>,
    cluster: ClusterInfo,
    stock_reading: OnceLock<Reading>,
}

impl Source {
    pub fn new(account: &Account, credentials: Credentials, cluster: &ClusterInfo) -> Self {
        let chosen = match credentials {
            Credentials::Secret { .. } => None,
            _ => Environment::of_process().cloud().map(str::to_owned),
        };
        Self {
            credentials,
            secret_name: account.secret.clone(),
            cloud: chosen.unwrap_or_else(|| account.scope.clone()),
            identity: account.identity().cloned(),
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

    /// Whether the Machine API's provider reads it.
    pub fn is_stock(&self) -> bool {
        self.is_secret() && self.identity.is_none()
    }

    /// Whether any provider does.
    pub fn is_providers(&self) -> bool {
        self.is_secret() && self.identity.as_ref().is_none_or(|it| it.kind.has_providers_secret())
    }

    pub fn proxy(&self) -> Option<&Proxy> {
        self.cluster.proxy.as_deref()
    }

    /// Blocks on the disk for the user's own credentials.
    pub fn load(&self) -> Result<Config, ConfigError> {
        let mut config = match (&self.credentials, &self.identity) {
            (Credentials::Secret { secret, ca_bundle }, None) => {
                let mut config = from_secret(secret, ca_bundle.as_deref(), &self.cloud)?;
                // Older providers use the public endpoints, which pods are sure to reach.
                if !self.cluster.has(Behaviour::OpenStackReadsEndpointType) {
                    config.endpoints.set_interfaces(InterfaceType::Public);
                }
                config
            }
            (Credentials::Secret { secret, ca_bundle }, Some(identity)) => {
                let of_cluster = ca_bundle.as_deref().filter(|_| identity.is_own_cluster);
                let mut config = from_secret(secret, of_cluster, &self.cloud)?;
                // CAPO passes over a bundle that holds no certificate.
                if matches!(&config.trust, Trust::Bundle(pem) if !has_certificate(pem)) {
                    config.trust = Trust::System;
                }
                config
            }
            _ => own::load(&Environment::of_process(), &self.cloud)?,
        };
        if let Some(identity) = self.identity.as_ref().filter(|it| !it.region.is_empty()) {
            let of_services = config.overrides.iter_mut().map(|it| &mut it.filters);
            for filters in of_services.chain([&mut config.endpoints]) {
                filters.region = Some(identity.region.clone());
            }
        }
        Ok(config)
    }

    /// The provider never reads the user's own files.
    pub fn stock_reading(&self) -> &Reading {
        self.stock_reading.get_or_init(|| match &self.credentials {
            Credentials::Secret { secret, .. } if self.is_stock() && secret.has("clouds.yaml") => {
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
            ConfigError::NoSuchCloud { .. } if !self.is_stock() => return self.no_such_cloud(),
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
    use machineguard_model::{Access, Platform, Version};
    use osauth::EndpointFilters;

    use super::*;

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
    fn a_tenant_has_its_own_region_and_neither_the_clusters_release_nor_its_bundle() {
        let identity = Identity { region: "west".to_owned(), ..Identity::default() };
        let direct = Account::new(Platform::OpenStack, SecretRef::default(), "lab");
        let account = Account { access: Access::Identity(identity.into()), ..direct };
        let cluster = ClusterInfo { version: Version::parse("4.15"), ..ClusterInfo::default() };
        let pem = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
        let load = |own: &str| {
            let secret = Secret::from_iter([("clouds.yaml", CLOUDS_YAML), ("cacert", own)]).into();
            let credentials = Credentials::Secret { secret, ca_bundle: Some(pem.as_str().into()) };
            Source::new(&account, credentials, &cluster).load().unwrap()
        };
        assert_eq!(load("").endpoints, EndpointFilters::new([InterfaceType::Internal], "west"));
        assert_eq!([load("").trust, load("prose").trust], [Trust::System, Trust::System]);
        assert_eq!(load(&pem).trust, Trust::Bundle(pem.clone().into()));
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
