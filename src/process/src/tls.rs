//! The serving certificate, replaced while running when its files change.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{VerifierBuilderError, WebPkiClientVerifier};
use rustls::{InconsistentKeys, RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::metrics::register;

/// A Secret mount swaps a symlink, which a file watcher misses, so the contents are polled.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// cert-manager and service-ca renew well before this.
const REMIND_WITHIN_SECONDS: i64 = 21 * 24 * 60 * 60;
const REMINDER_INTERVAL: Duration = Duration::from_secs(60 * 60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", .path.display())]
    Read { path: PathBuf, cause: io::Error },
    // The parser's own message may quote a line of the key.
    #[error("the --tls-key file holds no valid PEM private key")]
    Key,
    #[error("the --tls-key file is encrypted; decrypt it with `openssl pkey`")]
    EncryptedKey,
    #[error("the {0} file holds no valid PEM certificate")]
    Certificate(&'static str),
    #[error("the --tls-key file is not the key of the first certificate in the --tls-cert file")]
    NotAPair,
    #[error("the --tls-cert and --tls-key files are unusable: {0}")]
    Unusable(rustls::Error),
    #[error("the --tls-cert certificate expired at {0}")]
    Expired(Timestamp),
    #[error("the --tls-cert certificate is not valid until {0}")]
    NotYetValid(Timestamp),
    #[error("the --tls-client-ca file is unusable: {0}")]
    ClientCa(VerifierBuilderError),
}

impl From<rustls::Error> for Error {
    fn from(error: rustls::Error) -> Self {
        match error {
            rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => Self::NotAPair,
            other => Self::Unusable(other),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Files {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// When given, clients must show a certificate that this CA signed.
    pub client_ca: Option<PathBuf>,
}

#[derive(PartialEq, Eq)]
pub struct Pem {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
    pub client_ca: Option<Vec<u8>>,
}

impl Files {
    pub async fn read(&self) -> Result<Pem, Error> {
        let client_ca = match &self.client_ca {
            Some(path) => Some(read(path).await?),
            None => None,
        };
        Ok(Pem {
            certificate: read(&self.certificate).await?,
            key: read(&self.key).await?,
            client_ca,
        })
    }
}

async fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let bytes = tokio::fs::read(path)
        .await
        .map_err(|cause| Error::Read { path: path.to_owned(), cause })?;
    // A byte order mark hides the section that follows it, and joined files have several.
    Ok(String::from_utf8_lossy(&bytes).replace('\u{feff}', "").into_bytes())
}

/// A server's configuration, and the dates of the first certificate in its chain.
struct Certificate {
    config: Arc<ServerConfig>,
    not_before: Timestamp,
    not_after: Timestamp,
}

impl Certificate {
    fn check_dates(&self) -> Result<(), Error> {
        match Timestamp::now() {
            now if now < self.not_before => Err(Error::NotYetValid(self.not_before)),
            now if now >= self.not_after => Err(Error::Expired(self.not_after)),
            _ => Ok(()),
        }
    }
}

pub struct Tls {
    certificate: ArcSwap<Certificate>,
    expiry: Gauge,
    reload_failing: Gauge,
    pub(crate) failed_handshakes: Counter,
}

impl Tls {
    pub fn new(pem: &Pem, registry: &mut Registry) -> Result<Arc<Self>, Error> {
        let certificate = load(pem)?;
        if let Err(error) = certificate.check_dates() {
            tracing::error!(%error, "not ready without a usable certificate");
        }
        let help = "When the serving certificate expires";
        let expiry: Gauge = register(registry, "certificate_expiry_timestamp_seconds", help);
        expiry.set(certificate.not_after.as_second());
        let help = "1 while the certificate files are unusable";
        Ok(Arc::new(Self {
            certificate: ArcSwap::from_pointee(certificate),
            expiry,
            reload_failing: register(registry, "certificate_reload_failing", help),
            failed_handshakes: register(
                registry,
                "tls_handshake_errors",
                "TLS handshakes that failed",
            ),
        }))
    }

    /// Follows `files` for ever. While they are broken, the last good certificate is served.
    pub async fn watch(self: Arc<Self>, files: Files, mut serving: Pem) {
        let mut next_reminder = Instant::now();
        let mut last_error = None;
        loop {
            let seconds_left = self.expiry.get().saturating_sub(Timestamp::now().as_second());
            if seconds_left < REMIND_WITHIN_SECONDS && next_reminder <= Instant::now() {
                tracing::warn!(seconds_left, "the serving certificate is near or past its expiry");
                next_reminder = Instant::now() + REMINDER_INTERVAL;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
            let outcome = files.read().await.and_then(|pem| self.replace(&mut serving, pem));
            let error = outcome.err().map(|error| error.to_string());
            self.reload_failing.set(error.is_some().into());
            if error.is_some() && error != last_error {
                tracing::error!(error, "keeping the old certificate");
            }
            last_error = error;
        }
    }

    fn replace(&self, serving: &mut Pem, pem: Pem) -> Result<(), Error> {
        if pem != *serving {
            let certificate = load(&pem)?;
            // Tried again at each poll, so one that starts later is taken up then.
            certificate.check_dates()?;
            let expires = certificate.not_after.as_second();
            self.certificate.store(Arc::new(certificate));
            self.expiry.set(expires);
            *serving = pem;
            tracing::info!(expires, "certificate reloaded");
        }
        Ok(())
    }

    /// The API server refuses a certificate outside its dates, and by default then admits everything.
    pub fn not_ready_reason(&self) -> Option<&'static str> {
        self.certificate.load().check_dates().err().map(|error| match error {
            Error::NotYetValid(_) => "the serving certificate is not valid yet",
            _ => "the serving certificate has expired",
        })
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        Arc::clone(&self.certificate.load().config).into()
    }
}

fn load(pem: &Pem) -> Result<Certificate, Error> {
    let chain = certificates(&pem.certificate, "--tls-cert")?;
    // Only the first: a stale CA further down may be one that no client needs.
    let leaf = chain.first().and_then(|der| x509_parser::parse_x509_certificate(der).ok());
    let validity = leaf.ok_or(Error::Certificate("--tls-cert"))?.1.validity().clone();
    // The end of the year 9999, which stands for never, is just past jiff's range.
    let [not_before, not_after] = [validity.not_before, validity.not_after]
        .map(|time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX));
    let key = private_key(&pem.key)?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = match &pem.client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(client_ca) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(client_ca, "--tls-client-ca")?);
            WebPkiClientVerifier::builder_with_provider(Arc::new(roots), Arc::clone(&provider))
                .build()
                .map_err(Error::ClientCa)?
        }
    };
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = builder.with_client_cert_verifier(verifier).with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Certificate { config: Arc::new(config), not_before, not_after })
}

fn private_key(pem: &[u8]) -> Result<PrivateKeyDer<'static>, Error> {
    PrivateKeyDer::from_pem_slice(pem).map_err(|_| {
        let text = String::from_utf8_lossy(pem);
        let encrypted =
            ["BEGIN ENCRYPTED", "Proc-Type: 4,ENCRYPTED"].iter().any(|mark| text.contains(mark));
        if encrypted { Error::EncryptedKey } else { Error::Key }
    })
}

fn certificates(pem: &[u8], flag: &'static str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem).map(Result::ok).collect();
    all.filter(|all| !all.is_empty()).ok_or(Error::Certificate(flag))
}
