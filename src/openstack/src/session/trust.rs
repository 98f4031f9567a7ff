//! Which server certificates are accepted: the same as by the provider, which is written in Go.

use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use machineguard_cloud::{InUse, trust_roots_modified};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use x509_parser::parse_x509_certificate;

use crate::config::ConfigError;

/// Trusts the system's certificates and those of a PEM bundle, and shows the chain in `own`, which
/// also holds the key. Blocks on the disk.
pub(super) fn client_config(
    bundle: Option<&[u8]>,
    own: Option<&[u8]>,
) -> Result<ClientConfig, ConfigError> {
    let builder = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(|_| ConfigError::NoTls)?
        .dangerous()
        .with_custom_certificate_verifier(shared_verifier(bundle)?);
    let mut config = match own {
        Some(pem) => {
            let chain = CertificateDer::pem_slice_iter(pem).filter_map(Result::ok).collect();
            let key = PrivateKeyDer::from_pem_slice(pem).ok();
            key.and_then(|key| builder.with_client_auth_cert(chain, key).ok())
                .ok_or(ConfigError::BadClientCertificate)?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

/// A bundle, and the time of the system's roots.
type Key = (Option<Vec<u8>>, Option<SystemTime>);

/// The roots are most of a session's memory. Connections and TLS sessions are not shared.
fn shared_verifier(bundle: Option<&[u8]>) -> Result<Arc<Verifier>, ConfigError> {
    static VERIFIERS: LazyLock<InUse<Key, Verifier>> = LazyLock::new(InUse::default);
    VERIFIERS.get_or_try((bundle.map(<[u8]>::to_vec), trust_roots_modified()), || {
        let mut trusted = rustls_native_certs::load_native_certs().certs;
        trusted.extend(bundle.map(usable_certificates).transpose()?.unwrap_or_default());
        Ok(Verifier::new(trusted))
    })
}

pub fn has_certificate(bundle: &[u8]) -> bool {
    usable_certificates(bundle).is_ok()
}

fn usable_certificates(bundle: &[u8]) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    let certificates = CertificateDer::pem_slice_iter(bundle).filter_map(Result::ok);
    let usable =
        Vec::from_iter(certificates.filter(|it| RootCertStore::empty().add(it.clone()).is_ok()));
    if usable.is_empty() { Err(ConfigError::BadBundle) } else { Ok(usable) }
}

/// As rustls's own, except that a trusted certificate needs no issuer and may call itself a CA,
/// as one from `openssl req -x509` does.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    /// The trusted certificates that name a host.
    servers: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(mut trusted: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        trusted.retain(|der| {
            parse_x509_certificate(der)
                .is_ok_and(|(_, it)| matches!(it.subject_alternative_name(), Ok(Some(_))))
        });
        let algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
        Self { roots, servers: trusted, algorithms }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        if self.servers.iter().any(|trusted| trusted == leaf) {
            verify_dates_and_purpose(leaf, now)?;
        } else {
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn verify_dates_and_purpose(der: &[u8], now: UnixTime) -> Result<(), CertificateError> {
    let (_, certificate) =
        parse_x509_certificate(der).map_err(|_| CertificateError::BadEncoding)?;
    let usage = certificate.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    let (validity, now) = (certificate.validity(), now.as_secs().cast_signed());
    if now < validity.not_before.timestamp() {
        Err(CertificateError::NotValidYet)
    } else if now > validity.not_after.timestamp() {
        Err(CertificateError::Expired)
    } else if usage.is_some_and(|usage| !usage.value.server_auth && !usage.value.any) {
        Err(CertificateError::InvalidPurpose)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{
        BasicConstraints, Certificate, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair,
        date_time_ymd,
    };

    use super::*;

    const HOST: &str = "keystone.test";

    fn self_signed(change: impl FnOnce(&mut CertificateParams)) -> Certificate {
        let mut params = CertificateParams::new([HOST.to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        change(&mut params);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    fn verify(trusted: &Certificate, shown: &Certificate, host: &str) -> Result<(), Error> {
        let (verifier, host) = (Verifier::new(vec![trusted.der().clone()]), host.try_into());
        verifier
            .verify_server_cert(shown.der(), &[], &host.unwrap(), &[], UnixTime::now())
            .map(drop)
    }

    #[test]
    fn a_certificate_of_the_bundle_serves_its_own_host_only() {
        let (own, other) = (self_signed(|_| ()), self_signed(|_| ()));
        assert_eq!(verify(&own, &own, HOST), Ok(()));
        assert!(verify(&own, &own, "nova.test").unwrap_err().to_string().contains("for name"));
        assert!(matches!(verify(&own, &other, HOST), Err(Error::InvalidCertificate(_))));
    }

    #[test]
    fn it_must_be_current_and_for_a_server() {
        let for_clients = vec![ExtendedKeyUsagePurpose::ClientAuth];
        for (own, fault) in [
            (self_signed(|it| it.not_after = date_time_ymd(2001, 1, 1)), CertificateError::Expired),
            (
                self_signed(|it| it.not_before = date_time_ymd(2999, 1, 1)),
                CertificateError::NotValidYet,
            ),
            (
                self_signed(|it| it.extended_key_usages = for_clients),
                CertificateError::InvalidPurpose,
            ),
        ] {
            assert_eq!(verify(&own, &own, HOST), Err(fault.into()));
        }
    }

    #[test]
    fn broken_certificates_of_a_bundle_are_passed_over() {
        let broken = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let good = self_signed(|_| ());
        let usable = usable_certificates([broken, &good.pem()].concat().as_bytes());
        assert_eq!(usable.unwrap(), [good.der().clone()]);
        assert!(matches!(usable_certificates(broken.as_bytes()), Err(ConfigError::BadBundle)));
    }
}
