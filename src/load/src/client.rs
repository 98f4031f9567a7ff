//! One TLS connection that speaks the chosen protocol, and no other.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::{http1, http2};
use hyper::{Request, Uri, header};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Protocol {
    #[value(name = "1.1")]
    Http1,
    #[value(name = "2")]
    Http2,
}

pub fn tls(ca: &Path, protocol: Protocol) -> anyhow::Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(ca)?)?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols.push(match protocol {
        Protocol::Http1 => b"http/1.1".into(),
        Protocol::Http2 => b"h2".into(),
    });
    Ok(Arc::new(config).into())
}

pub struct Client {
    url: Uri,
    sender: Sender,
}

enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

impl Client {
    pub async fn connect(
        url: &Uri,
        tls: &TlsConnector,
        protocol: Protocol,
    ) -> anyhow::Result<Self> {
        let authority = url.authority().context("the URL has no host")?;
        let stream = TcpStream::connect(authority.as_str()).await?;
        stream.set_nodelay(true)?;
        let name = ServerName::try_from(authority.host().trim_matches(['[', ']']).to_owned())?;
        let stream = TokioIo::new(tls.connect(name, stream).await?);
        let sender = match protocol {
            Protocol::Http1 => {
                let (sender, connection) = http1::handshake(stream).await?;
                tokio::spawn(connection);
                Sender::Http1(sender)
            }
            Protocol::Http2 => {
                let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
                tokio::spawn(connection);
                Sender::Http2(sender)
            }
        };
        Ok(Self { url: url.clone(), sender })
    }

    pub async fn post(&mut self, json: String) -> anyhow::Result<Bytes> {
        let request = Request::post(&self.url).header(header::CONTENT_TYPE, "application/json");
        let response = match &mut self.sender {
            Sender::Http1(sender) => {
                let path = self.url.path_and_query().map_or("/", |path| path.as_str());
                let host = self.url.authority().map_or("", |authority| authority.as_str());
                let request = request.uri(path).header(header::HOST, host);
                sender.ready().await?;
                sender.send_request(request.body(json.into())?).await?
            }
            Sender::Http2(sender) => sender.send_request(request.body(json.into())?).await?,
        };
        ensure!(response.status().is_success(), "{} answered {}", self.url, response.status());
        Ok(response.into_body().collect().await?.to_bytes())
    }
}
