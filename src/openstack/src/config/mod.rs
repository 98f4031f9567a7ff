//! Credentials and trust, from a `clouds.yaml`.

mod auth;
mod file;
mod identity;
pub mod own;
mod source;
pub mod stock;

use std::io;
use std::path::PathBuf;

use machineguard_model::documents::Problem;
use machineguard_model::text::quoted;
use osauth::EndpointFilters;
use secrecy::SecretSlice;
use url::Url;

use crate::session::Service;

pub use identity::Identity;
pub use source::Source;

const MAX_BYTES: usize = 256 << 10;

/// All that a session needs.
#[derive(Debug)]
pub struct Config {
    pub auth_url: Url,
    pub identity: Identity,
    pub endpoints: EndpointFilters,
    pub overrides: Vec<Override>,
    pub trust: Trust,
    /// A chain and its key, as PEM.
    pub client_certificate: Option<SecretSlice<u8>>,
}

/// Where one service is asked, in place of `Config::endpoints`.
#[derive(Clone, Debug)]
pub struct Override {
    pub service: Service,
    /// In place of the catalog. It may hold `%(project_id)s`.
    pub url: Option<String>,
    pub filters: EndpointFilters,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Trust {
    System,
    /// The system's roots, and those of a PEM bundle.
    Bundle(Vec<u8>),
    /// `verify: false`.
    Anyone,
}

/// No message quotes the file, since any part of a broken one may be a password.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("there is no key clouds.yaml")]
    NoKey,
    #[error(
        "no cloud is described in {searched}; source an openrc file, or set OS_CLIENT_CONFIG_FILE \
        to a clouds.yaml"
    )]
    NoClouds { searched: String },
    #[error("no cloud is named{advice}")]
    NoCloudName { advice: String },
    #[error("cannot read {}: {source}", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{file} is over {} KiB", MAX_BYTES >> 10)]
    TooLarge { file: String },
    #[error("{file} is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8")]
    NotText { file: String },
    #[error("{file}, line {line}: {cause}")]
    Syntax { file: String, line: usize, cause: Problem },
    /// `advice` is for the user's own file only.
    #[error("clouds.yaml has no cloud {}{advice}", quoted(name))]
    NoSuchCloud { name: String, advice: String },
    #[error("OS_REGION_NAME is {}, but clouds.yaml gives the cloud only {known}", quoted(name))]
    NoSuchRegion { name: String, known: String },
    #[error(
        "machineguard logs in only with the auth_type password, token or \
        v3applicationcredential; for any other, put the output of `openstack token issue -f value \
        -c id` in OS_TOKEN, and set OS_AUTH_TYPE=token"
    )]
    AuthType,
    #[error(
        "Keystone-to-Keystone federation (service_provider) is not supported; use a token or an \
        application credential of the remote cloud"
    )]
    Federated,
    #[error("both a project and a trust_id are given; keep one")]
    TwoScopes,
    #[error("no {what} is in {searched}; add it under auth, or set OS_{}", what.to_uppercase())]
    NotGiven { what: &'static str, searched: String },
    #[error("clouds.yaml lacks {0}")]
    Missing(&'static str),
    #[error("{field} must be {expected}")]
    Invalid { field: &'static str, expected: &'static str },
    #[error("the CA bundle is not a list of PEM certificates")]
    BadBundle,
    #[error("cert and key must hold a PEM certificate and its private key, without a passphrase")]
    BadClientCertificate,
    #[error("TLS cannot be set up")]
    NoTls,
}
