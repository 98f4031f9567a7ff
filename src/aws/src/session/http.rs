//! The HTTP client: which certificates it trusts, and which proxy it uses.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use machineguard_cloud::{InUse, trust_roots_modified};
use machineguard_model::Proxy;
use machineguard_model::facts::{Cause, Unknown};
use pem::Pem;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::Settings;

/// A CA bundle, a proxy, and the time of the system's roots.
type Key = (Option<Arc<str>>, Option<Arc<Proxy>>, Option<SystemTime>);

/// One for all accounts, since its roots are most of a session's memory. Nothing in a connection
/// to AWS belongs to an account: each request is signed.
pub(super) fn shared_client(settings: &Settings) -> Result<Arc<SharedHttpClient>, Unknown> {
    static CLIENTS: LazyLock<InUse<Key, SharedHttpClient>> = LazyLock::new(InUse::default);
    let Settings { ca_bundle, proxy, .. } = settings;
    let key = (ca_bundle.clone(), proxy.clone(), trust_roots_modified());
    CLIENTS.get_or_try(key, || client(ca_bundle.as_deref(), None, proxy.as_deref()))
}

/// Trusts the system's roots, the cluster's bundle and `AWS_CA_BUNDLE`, or else the profile's
/// `ca_bundle`. Reads files.
pub(super) fn client(
    cluster_bundle: Option<&str>,
    of_profile: Option<PathBuf>,
    proxy: Option<&Proxy>,
) -> Result<SharedHttpClient, Unknown> {
    // The SDK reads the system's roots once in a process's life, and they may be replaced.
    let system = as_pem(rustls_native_certs::load_native_certs().certs);
    let mut trust = TrustStore::empty().with_pem_certificate(system);
    if let Some(bundle) = cluster_bundle.filter(|bundle| !bundle.trim().is_empty()) {
        trust.add_pem_certificate(usable_roots("the cluster's CA bundle", bundle.as_bytes())?);
    }
    let of_variable = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty());
    let of_variable = of_variable.map(|path| ("AWS_CA_BUNDLE", PathBuf::from(path)));
    if let Some((setting, path)) = of_variable.or(of_profile.map(|path| ("ca_bundle", path))) {
        let name = format!("{setting} ({})", path.display());
        let bundle = std::fs::read(&path)
            .map_err(|error| unusable(format!("{name} cannot be read: {error}")))?;
        trust.add_pem_certificate(usable_roots(&name, &bundle)?);
    }
    let tls = TlsContext::builder().with_trust_store(trust).build().map_err(unusable)?;
    let proxy = proxy.map_or_else(|| Ok(ProxyConfig::from_env()), proxy_config)?;

    // `Builder::build_https` would take the trust store too, but ignores HTTPS_PROXY.
    Ok(Builder::new().build_with_connector_fn(move |settings, components| {
        let mut connector = Connector::builder().proxy_config(proxy.clone());
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.tls_provider(Provider::Rustls(CryptoMode::AwsLc)).tls_context(tls.clone()).build()
    }))
}

/// The SDK takes one URL. Where the two differ, that for HTTPS wins, which all of AWS speaks.
fn proxy_config(proxy: &Proxy) -> Result<ProxyConfig, Unknown> {
    let config = match (&proxy.https, &proxy.http) {
        (Some(https), Some(http)) if https == http => ProxyConfig::all(https),
        (Some(https), _) => ProxyConfig::https(https),
        (None, Some(http)) => ProxyConfig::http(http),
        (None, None) => Ok(ProxyConfig::disabled()),
    };
    Ok(config.map_err(|_| Proxy::unusable())?.no_proxy(&proxy.no_proxy))
}

fn usable_roots(name: &str, bundle: &[u8]) -> Result<String, Unknown> {
    let roots = as_pem(CertificateDer::pem_slice_iter(bundle).filter_map(Result::ok));
    if roots.is_empty() {
        return Err(unusable(format!("{name} holds no valid PEM certificate")));
    }
    Ok(roots)
}

/// Without the broken certificates. The Go provider skips those; the SDK would panic.
fn as_pem<'a>(certificates: impl IntoIterator<Item = CertificateDer<'a>>) -> String {
    (certificates.into_iter())
        .filter(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok())
        .map(|root| pem::encode(&Pem::new("CERTIFICATE", root.to_vec())))
        .collect()
}

fn unusable(detail: impl Display) -> Unknown {
    Unknown::new(Cause::Credentials, detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOT_BASE64: &str = "-----BEGIN CERTIFICATE-----\n!!!\n-----END CERTIFICATE-----\n";
    const NOT_A_CERTIFICATE: &str =
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";

    #[test]
    fn broken_certificates_are_left_out() {
        let good = rcgen::generate_simple_self_signed(["ca.test".to_owned()]).unwrap().cert;
        let bundle = [NOT_BASE64, NOT_A_CERTIFICATE, &good.pem().replace('\n', "\r\n")].concat();
        let roots = usable_roots("the bundle", bundle.as_bytes()).unwrap();
        let kept: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(roots.as_bytes()).collect();
        assert_eq!(kept.unwrap(), [good.der().clone()]);
    }

    #[test]
    fn a_bundle_without_a_certificate_is_an_error() {
        for bundle in ["prose", NOT_BASE64, NOT_A_CERTIFICATE, "-----BEGIN CERTIFICATE-----\nAAAA"]
        {
            let error = usable_roots("the bundle", bundle.as_bytes()).unwrap_err();
            assert_eq!(&*error.detail, "the bundle holds no valid PEM certificate");
        }
    }
}
